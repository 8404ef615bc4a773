#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/service/address_probes.h"

namespace tanist::controller {

// Tries every node's address, publishes what it finds, and gathers what the others find at ours. Their word
// goes before our own, since a host behind NAT may not reach itself and a firewall does not stop it.
class Reachability {
 public:
  struct Findings {
    std::vector<AddressReport> on_others;
    AddressVerdict on_self;
  };

  Reachability(const Facts& facts, Step& step, AddressProbes& probes)
      : facts_(facts), step_(step), probes_(probes) {}

  Findings advance();

 private:
  std::optional<AddressReport> try_address(const NodeRecord& node);
  [[nodiscard]] AddressVerdict judge(const std::optional<AddressReport>& own);

  const Facts& facts_;
  Step& step_;
  AddressProbes& probes_;
  // The active's report outlives it, so that its loss changes nobody's eligibility.
  std::string last_reporter_;
  std::optional<AddressReport> last_report_;
};

}  // namespace tanist::controller
