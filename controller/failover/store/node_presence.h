#pragma once

#include <optional>

#include "controller/failover/store/cluster_view.h"

namespace tanist::controller {

// Keeps this node's ephemeral znode under `members` in step with what it has to say, and so owns its name.
class NodePresence {
 public:
  void advance(Step& step, const ClusterView& view, const NodeRecord& record);

  // Since when the present session has owned the name.
  [[nodiscard]] std::optional<Instant> since() const { return since_; }
  // What stands in the way. Why::twin_refused is final.
  [[nodiscard]] const std::optional<Reason>& obstacle() const { return obstacle_; }

 private:
  void await_name(Step& step, const ClusterView& view, const Watched<NodeRecord>& znode,
                  const NodeRecord& record);

  std::optional<Instant> since_;
  std::optional<Reason> obstacle_;
  std::optional<NodeRecord> written_;
  std::optional<Instant> outdated_at_;
  Pending<wire::Reply> write_;
  Pending<wire::Reply> sync_;
  wire::SessionId rival_ = wire::SessionId::none;
  Instant rival_seen_at_;
  BackOff retry_;
};

}  // namespace tanist::controller
