#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Tries every node's address, publishes what it finds, and gathers what the others find at ours. Their word
// goes before our own, since a host behind NAT may not reach itself and a firewall does not stop it.
class Reachability {
 public:
  // Sets context.address and context.self.reports.
  void advance(Facts& facts);

 private:
  [[nodiscard]] AddressVerdict judge(const Facts& facts, const std::optional<AddressReport>& own);

  // The active's report outlives it, so that its loss changes nobody's eligibility.
  std::string last_reporter_;
  std::optional<AddressReport> last_report_;
};

}  // namespace tanist::controller
