#include "controller/failover/requests/vouch_requests.h"

#include <fmt/core.h>

#include "controller/failover/requests/replies.h"

namespace tanist::controller {

void VouchRequests::add(std::uint64_t id, const VouchRequest& request) {
  const ClusterView& view = facts_.view;
  const Breadcrumb* victim = facts_.unfenced();
  std::string refusal;
  if (!view.connected()) {
    refusal = kNoEnsemble;
  } else if (write_) {
    refusal = "Another confirmation is being recorded.";
  } else if (victim == nullptr) {
    refusal = "No node is waiting to be fenced.";
  } else if (victim->holder.node != request.node) {
    refusal = fmt::format("The breadcrumb names {}, not {}.", victim->holder.node, request.node);
  } else if (view.lock.record() && view.lock.record()->holder == victim->holder) {
    refusal = fmt::format("{} still holds the lock, so it is not down.", request.node);
  }
  if (!refusal.empty()) return step_.emit(AnswerOperator{id, {.reason = refusal}});

  id_ = id;
  write_ = ZnodeWrite::overwrite(step_, view.vouch,
                                 VouchRecord{request.node, victim->epoch, request.by, request.at});
}

void VouchRequests::advance() {
  const std::optional<WriteResult> result = write_.take();
  if (!result) return;
  const std::string reason = result->done()
                                 ? "The confirmation is on record."
                                 : fmt::format("The confirmation may not be on record: {}.", result->cause);
  step_.emit(AnswerOperator{id_, {.done = result->done(), .reason = reason}});
}

}  // namespace tanist::controller
