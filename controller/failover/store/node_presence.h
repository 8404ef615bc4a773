#pragma once

#include <optional>

#include "controller/failover/store/cluster_view.h"

namespace tanist::controller {

// Keeps this node's ephemeral member znode in step with what it has to say, and so owns its name.
class Registration {
 public:
  void advance(Turn& turn, const ClusterView& view, const MemberRecord& record);

  // Since when the present session has owned the name.
  [[nodiscard]] std::optional<Instant> since() const { return since_; }
  // What stands in the way. Why::twin_refused is final.
  [[nodiscard]] const std::optional<Reason>& obstacle() const { return obstacle_; }

 private:
  void await_name(Turn& turn, const ClusterView& view, const Watched<MemberRecord>& znode,
                  const MemberRecord& record);

  std::optional<Instant> since_;
  std::optional<Reason> obstacle_;
  std::optional<MemberRecord> written_;
  std::optional<Instant> outdated_at_;
  Pending<wire::Reply> write_;
  Pending<wire::Reply> sync_;
  wire::SessionId rival_ = wire::SessionId::none;
  Instant rival_seen_at_;
  BackOff retry_;
};

}  // namespace tanist::controller
