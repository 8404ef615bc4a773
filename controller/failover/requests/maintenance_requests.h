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
  void add(Facts& facts, const MaintenanceAsked& asked);
  void advance(Facts& facts);

 private:
  struct Order {
    MaintenanceRecord record;
    Instant posted_at;
    Pending<wire::Reply> creation;
    std::optional<std::uint64_t> caller;  // Absent between one call and its repeat.
    Instant called_at;
  };

  std::optional<OperatorReply> outcome_of_order(Facts& facts);
  void withdraw_finished_order(Facts& facts);

  std::optional<Order> order_;
  std::pair<std::string, OperatorReply> last_;  // By its id, for a caller that has yet to ask again.
  Pending<wire::Reply> withdrawal_;
  BackOff withdrawal_retry_;
};

}  // namespace tanist::controller
