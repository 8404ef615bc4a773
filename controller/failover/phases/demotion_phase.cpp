#include "controller/failover/phases/demotion_phase.h"

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {

DemotionPhase::DemotionPhase(Facts& facts, const LockHolder& lock_holder, ActivePhase::End end)
    : end_(std::move(end)), attempt_(facts.service.demote(facts.step, lock_holder.state().epoch())) {}

std::optional<ActionFinished> DemotionPhase::advance(Facts& facts, const LockHolder& lock_holder,
                                                     bool stopping) {
  if (auto finished = deadline_.take(facts, attempt_)) {
    if (finished->ok || killing_) return finished;
    failure_ = std::move(*finished);
    failed_at_ = facts.step.now();
  }
  if (attempt_) return std::nullopt;
  if (lock_holder.ended()) return failure_;

  const ClusterState& state = lock_holder.state();
  if (fit_successor(facts, state, Fitness::will_do) != nullptr) {
    if (!facts.service.seen().killable) return failure_;  // The successor's fencers may have a way.
    killing_ = true;
    attempt_ = facts.service.demote(facts.step, state.epoch(), Action::kill);
    return std::nullopt;
  }
  if (stopping) return failure_;
  facts.explain({.why = Why::demotion_pending, .detail = failure_.detail});
  if (facts.step.due_or_wake_at(failed_at_ + lock_holder.lease().length() / 4))
    attempt_ = facts.service.demote(facts.step, state.epoch());
  return std::nullopt;
}

}  // namespace tanist::controller
