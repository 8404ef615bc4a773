#include "controller/failover/store/znode_write.h"

namespace tanist::controller {
namespace {

WriteResult::Outcome outcome_of_write(wire::Error error) {
  using enum WriteResult::Outcome;
  if (error == wire::Error::ok) return done;
  if (error == wire::Error::node_exists) return exists;
  if (error == wire::Error::no_node) return missing;
  return error == wire::Error::connection_loss ? unknown : refused;
}

}  // namespace

std::optional<WriteResult> ZnodeWrite::take() {
  const std::optional<wire::Reply> reply = reply_.take();
  if (!reply) return std::nullopt;
  return WriteResult{outcome_of_write(reply->error), wire::to_text(reply->error)};
}

void Withdrawal::advance(Step& step, const ClusterView& view, const WatchedZnode& znode, bool answered) {
  if (const auto result = removal_.take()) result->done() ? retry_.reset() : retry_.failed(step.now());
  if (!answered || removal_ || !view.owns(znode) || !view.settled() || !retry_.over_or_wake(step)) return;
  removal_ = ZnodeWrite::remove_if_unchanged(step, znode);
}

}  // namespace tanist::controller
