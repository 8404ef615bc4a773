#include "controller/failover/phases/demotion_phase.h"

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {

DemotionPhase::DemotionPhase(const Facts& facts, Step& step, Reporter& reporter, LocalService& service,
                             const LockHolder& lock_holder, ActivePhase::End end)
    : facts_(facts),
      step_(step),
      reporter_(reporter),
      service_(service),
      end_(std::move(end)),
      attempt_(service_.demote(step_, lock_holder.state().epoch())) {}

std::optional<ActionFinished> DemotionPhase::advance(const LockHolder& lock_holder, bool stopping) {
  if (auto finished = deadline_.take(attempt_)) {
    if (finished->ok || killing_) return finished;
    failure_ = std::move(*finished);
    failed_at_ = step_.now();
  }
  if (attempt_) return std::nullopt;
  if (lock_holder.ended()) return failure_;

  const ClusterState& state = lock_holder.state();
  if (fit_successor(facts_, state, Fitness::will_do) != nullptr) {
    if (!facts_.service.seen().killable) return failure_;  // The successor's fencers may have a way.
    killing_ = true;
    attempt_ = service_.demote(step_, state.epoch(), Action::kill);
    return std::nullopt;
  }
  if (stopping) return failure_;
  reporter_.explain({.why = Why::demotion_pending, .detail = failure_.detail});
  if (step_.due_or_wake_at(failed_at_ + lock_holder.lease().length() / 4))
    attempt_ = service_.demote(step_, state.epoch());
  return std::nullopt;
}

}  // namespace tanist::controller
