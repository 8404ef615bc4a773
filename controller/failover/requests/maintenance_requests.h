#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Posts an operator's `restart` or `reinit` in the maintenance znode, and tells how the node that it names
// got on. The cluster has one such order at a time.
class MaintenanceRequests {
 public:
  void add(Context& context, const MaintenanceAsked& asked);
  void advance(Context& context);

 private:
  struct Order {
    MaintenanceRecord record;
    Instant posted_at;
    Pending<wire::Reply> creation;
    std::optional<std::uint64_t> caller;  // Absent between one call and its repeat.
    Instant called_at;
  };

  std::optional<HandoverOutcome> outcome_of_order(Context& context);
  void withdraw_finished_order(Context& context);

  std::optional<Order> order_;
  std::pair<std::string, HandoverOutcome> last_;  // By its id, for a caller that has yet to ask again.
  Pending<wire::Reply> withdrawal_;
  BackOff withdrawal_retry_;
};

}  // namespace tanist::controller
