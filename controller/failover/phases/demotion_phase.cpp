#include "controller/failover/phases/demotion_phase.h"

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {

Demotion::Demotion(Context& context, const Tenure& tenure, Reign::End end)
    : end_(std::move(end)), attempt_(context.service.demote(context.turn, tenure.term().epoch())) {}

std::optional<ActionFinished> Demotion::advance(Context& context, const Tenure& tenure, bool stopping) {
  if (auto finished = deadline_.take(context, attempt_)) {
    if (finished->ok || killing_) return finished;
    failure_ = std::move(*finished);
    failed_at_ = context.turn.now();
  }
  if (attempt_) return std::nullopt;
  if (tenure.ended()) return failure_;

  const Term& term = tenure.term();
  if (fit_successor(context, term, Fitness::will_do) != nullptr) {
    if (!context.service.seen().killable) return failure_;  // The successor's fencers may have a way.
    killing_ = true;
    attempt_ = context.service.demote(context.turn, term.epoch(), Action::kill);
    return std::nullopt;
  }
  if (stopping) return failure_;
  context.explain({.why = Why::demotion_pending, .detail = failure_.detail});
  if (context.turn.reached(failed_at_ + tenure.lease().length() / 4))
    attempt_ = context.service.demote(context.turn, term.epoch());
  return std::nullopt;
}

}  // namespace tanist::controller
