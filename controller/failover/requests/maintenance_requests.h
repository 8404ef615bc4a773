#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "controller/failover/facts/facts.h"
#include "controller/failover/requests/replies.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// Posts an operator's `restart` or `reinit` in the maintenance znode, and tells how the node that it names
// got on. The cluster has one such order at a time.
class MaintenanceRequests {
 public:
  MaintenanceRequests(const Facts& facts, Step& step) : facts_(facts), step_(step) {}

  void add(std::uint64_t id, const MaintenanceRequest& request);
  void advance();

 private:
  struct Order {
    MaintenanceRecord record;
    Instant posted_at;
    ZnodeWrite creation;
    std::optional<std::uint64_t> caller;  // Absent between one call and its repeat.
    Instant called_at;
  };

  std::optional<OperatorReply> outcome_of_order();

  const Facts& facts_;
  Step& step_;
  std::optional<Order> order_;
  std::pair<std::string, OperatorReply> last_;  // By its id, for a caller that has yet to ask again.
  Withdrawal withdrawal_;
};

}  // namespace tanist::controller
