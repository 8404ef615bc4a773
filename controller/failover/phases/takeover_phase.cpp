#include "controller/failover/phases/takeover_phase.h"

#include <algorithm>
#include <utility>

#include "controller/failover/election/adoption.h"
#include "controller/failover/election/eligibility.h"
#include "controller/failover/election/successor.h"
#include "controller/failover/report/history_builder.h"

namespace tanist::controller {
namespace {

TakeoverPhase::Outcome give_up_after(const ActionFinished& failed_look) {
  return {TakeoverPhase::Verdict::give_up, {Why::unfit, "could not be looked at: " + failed_look.detail}};
}

}  // namespace

TakeoverPhase::TakeoverPhase(const Facts& facts, Step& step, Reporter& reporter, AddressProbes& probes,
                             PollAnswerer& polls, std::string declined_by)
    : facts_(facts),
      step_(step),
      reporter_(reporter),
      probes_(probes),
      polls_(polls),
      founding_(facts_.cluster_is_new()),
      adopts_(!founding_ && facts_.is_adoptable()),
      chosen_(facts_.cluster_state().successor == facts_.self.name()),
      declined_by_(std::move(declined_by)) {
  const ClusterState& state = facts_.cluster_state();
  named_ = rank_nodes(facts_, state).forced(facts_.self) ||
           (state.drained && state.successor == facts_.self.name() &&
            has_reached(facts_.self.position, state.position));
  if (const Breadcrumb* victim = facts_.unfenced(); victim != nullptr && !facts_.is_adoptable())
    fencing_.emplace(facts_, step_, probes_, *victim, facts_.view.state.seen_at());
}

void TakeoverPhase::poll_with_claim(ClusterStateWriter& claim) {
  if (!fencing_ && !named_ && !founding_ && !adopts_)
    poll_ticket_ = claim.open_poll({claim.state().claim_id});
}

void TakeoverPhase::cancel() {
  if (fencing_) fencing_->cancel();
}

std::optional<TakeoverPhase::Outcome> TakeoverPhase::advance(LockHolder& lock_holder) {
  if (auto reason = unfitness(facts_)) return Outcome{Verdict::give_up, *reason};
  // Its end would be taken for the end of the new grant, which would then never be extended.
  if (facts_.service.demoting()) return Outcome{Verdict::give_up, {Why::demoting_stray}};
  if (founding_ && facts_.service.seen().role == ServiceRole::active) return Outcome{Verdict::adopt};
  if (facts_.is_adopting() || adopts_) {
    if (auto reason = wait_for_adoption(facts_)) return Outcome{Verdict::give_up, *reason};
  }
  if (adopts_) return adopt(lock_holder);
  if (!founding_ && facts_.service.may_be_active()) return Outcome{Verdict::give_up, {Why::demoting_stray}};
  if (!chosen_ && facts_.held_by_pause(facts_.self.name())) return Outcome{Verdict::give_up, {Why::paused}};
  if (fencing_) {
    if (auto outcome = fence(lock_holder); outcome || fencing_) return outcome;
  }
  return choose(lock_holder);
}

// An operator may have demoted the service just before the order, and after the last look.
std::optional<TakeoverPhase::Outcome> TakeoverPhase::adopt(LockHolder& lock_holder) {
  if (!std::exchange(choosing_, true)) look_ = step_.observe();
  const auto looked = look_deadline_.take(look_);
  if (!looked) return std::nullopt;
  if (!looked->ok) return give_up_after(*looked);
  if (!facts_.is_adoptable()) return Outcome{Verdict::give_up, {Why::role_drifted}};
  // Every other node has just said that it is not active, which is all that a fencer could show.
  if (const Breadcrumb* victim = facts_.unfenced()) lock_holder.writer().mark_fenced(*victim);
  return Outcome{Verdict::adopt};
}

std::optional<TakeoverPhase::Outcome> TakeoverPhase::fence(LockHolder& lock_holder) {
  const std::string victim = fencing_->victim().holder.node;
  const bool retrying = reporter_.reason().why == Why::cannot_fence && reporter_.reason().subject == victim;
  if (!retrying) reporter_.explain({Why::fencing, victim});
  const std::optional<FenceOutcome> outcome = fencing_->advance();
  if (!outcome) return std::nullopt;
  if (!outcome->fenced) {
    if (outcome->victim_stuck) lock_holder.writer().mark_stuck();
    return Outcome{Verdict::give_up, {Why::cannot_fence, victim, outcome->detail}};
  }
  reporter_.explain({Why::fenced, victim, outcome->detail});
  lock_holder.writer().mark_fenced(fencing_->victim());
  note_fencer(lock_holder.writer().change(), outcome->fencer, outcome->detail);
  if (!outcome->victim_answered) silenced_ = victim;
  fencing_.reset();
  return std::nullopt;
}

bool TakeoverPhase::awaits(const NodeRecord& node, const std::string& poll) const {
  if (named_ || node.answered == poll || node.name() == silenced_ || node.priority == 0) return false;
  return node.can_promote || node.health == healthcheck::State::initializing;
}

std::optional<TakeoverPhase::Outcome> TakeoverPhase::choose(LockHolder& lock_holder) {
  const ClusterState& state = lock_holder.state();
  if (!poll_ticket_) poll_ticket_ = named_ ? 0 : lock_holder.writer().open_poll({state.claim_id});
  if (!std::exchange(choosing_, true) && !named_) {
    reporter_.explain({Why::comparing_positions});
    look_ = step_.observe();
  }
  if (const auto looked = look_deadline_.take(look_)) {
    if (!looked->ok) return give_up_after(*looked);
    if (state.sync_standbys) polls_.mark_answered(state.claim_id);
  }
  if (!lock_holder.committed(*poll_ticket_)) return std::nullopt;
  if (!polled_at_) polled_at_ = step_.now();
  if (look_ || (!named_ && !facts_.view.settled())) return std::nullopt;

  const Ranking ranking = rank_nodes(facts_, state);
  const NodeRecord* still_active = nullptr;
  const NodeRecord* best = &choose_successor(facts_, ranking, state.claim_id, declined_by_);
  bool waiting = false;
  Duration slowest_look{};
  for (const NodeRecord* other : facts_.others()) {
    const bool fenced = other->name() == silenced_ || (state.last && state.last->holder == other->identity);
    if (other->may_take_writes && !fenced) still_active = other;
    if (awaits(*other, state.claim_id)) {
      waiting = true;
      slowest_look = std::max(slowest_look, other->look_time);
    }
  }
  const std::optional<Reason> unproved = ranking.missing_proof(facts_.self, state.claim_id);
  waiting = waiting || (unproved && best == &facts_.self);
  const Instant deadline = *polled_at_ + lock_holder.lease().length() / 2 + 2 * slowest_look;
  // Nodes that have yet to answer, and a service that may be about to be demoted, get half a lease.
  if ((waiting || still_active != nullptr) && !step_.due_or_wake_at(deadline)) return std::nullopt;
  if (still_active != nullptr)
    return Outcome{Verdict::give_up, {Why::other_service_active, still_active->name()}};
  if (best != &facts_.self && facts_.held_by_pause(best->name()))
    return Outcome{Verdict::give_up, {Why::paused_behind, best->name()}};
  if (best != &facts_.self)
    return Outcome{Verdict::pass_on, {Why::better_candidate, best->name()}, best->name()};
  if (unproved) return Outcome{Verdict::give_up, *unproved};
  if (auto objection = ranking.objection(facts_.self)) return Outcome{Verdict::give_up, *objection};
  return Outcome{Verdict::promote};
}

}  // namespace tanist::controller
