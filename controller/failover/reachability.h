#pragma once

#include <optional>
#include <string>

#include "controller/failover/records.h"

namespace tanist::controller {

struct Context;

// Whether node.address leads to this node's service, and if not, who says so and why, as a clause.
struct AddressVerdict {
  std::optional<AddressState> state;  // Absent until somebody has tried.
  std::string detail;
  bool listening = false;  // A standby is known to take connections, so an address that does not is a fault.
};

// Tries every node's address, publishes what it finds, and gathers what the others find at ours. Their word
// goes before our own, since a host behind NAT may not reach itself and a firewall does not stop it.
class Reachability {
 public:
  // Sets context.address and context.self.reports.
  void advance(Context& context);

 private:
  [[nodiscard]] AddressVerdict judge(const Context& context, const std::optional<AddressReport>& own);

  // The active's report outlives it, so that its loss changes nobody's eligibility.
  std::string last_reporter_;
  std::optional<AddressReport> last_report_;
};

}  // namespace tanist::controller
