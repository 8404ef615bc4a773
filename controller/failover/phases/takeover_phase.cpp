#include "controller/failover/phases/takeover_phase.h"

#include <algorithm>
#include <utility>

#include "controller/failover/election/eligibility.h"
#include "controller/failover/report/history_builder.h"

namespace tanist::controller {
namespace {

bool has_fresher_data(const Ranking& ranking, NodeRecord node, const NodeRecord& than) {
  node.priority = than.priority;
  node.health = than.health;
  node.hazardous = than.hazardous;
  return ranking.merit(node, than) > 0;
}

}  // namespace

TakeoverPhase::TakeoverPhase(const Facts& facts, std::string declined_by)
    : founding_(facts.cluster_is_new()),
      chosen_(facts.cluster_state().successor == facts.self.name()),
      declined_by_(std::move(declined_by)) {
  const ClusterState& state = facts.cluster_state();
  named_ =
      rank_nodes(facts, state).forced(facts.self) || (state.drained && state.successor == facts.self.name() &&
                                                      has_reached(facts.self.position, state.position));
  if (const Breadcrumb* victim = facts.unfenced())
    fencing_.emplace(facts, *victim, facts.view.state.seen_at());
}

void TakeoverPhase::poll_with_claim(ClusterStateWriter& claim) {
  if (!fencing_ && !named_ && !founding_) poll_ticket_ = claim.open_poll({claim.state().claim_id});
}

void TakeoverPhase::cancel(Facts& facts) {
  if (fencing_) fencing_->cancel(facts);
}

std::optional<TakeoverPhase::Outcome> TakeoverPhase::advance(Facts& facts, LockHolder& lock_holder) {
  if (auto reason = unfitness(facts)) return Outcome{Verdict::give_up, *reason};
  if (founding_ && facts.service.seen().role == ServiceRole::active) return Outcome{Verdict::adopt};
  if (!founding_ && facts.service.may_be_active()) return Outcome{Verdict::give_up, {Why::demoting_stray}};
  if (!chosen_ && facts.held_by_pause(facts.self.name())) return Outcome{Verdict::give_up, {Why::paused}};
  if (fencing_) {
    if (auto outcome = fence(facts, lock_holder); outcome || fencing_) return outcome;
  }
  return choose(facts, lock_holder);
}

std::optional<TakeoverPhase::Outcome> TakeoverPhase::fence(Facts& facts, LockHolder& lock_holder) {
  const std::string victim = fencing_->victim().holder.node;
  const bool retrying = facts.reason.why == Why::cannot_fence && facts.reason.subject == victim;
  if (!retrying) facts.explain({Why::fencing, victim});
  const std::optional<FenceOutcome> outcome = fencing_->advance(facts);
  if (!outcome) return std::nullopt;
  if (!outcome->fenced) {
    if (outcome->victim_stuck) lock_holder.writer().mark_stuck();
    return Outcome{Verdict::give_up, {Why::cannot_fence, victim, outcome->detail}};
  }
  facts.explain({Why::fenced, victim, outcome->detail});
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

std::optional<TakeoverPhase::Outcome> TakeoverPhase::choose(Facts& facts, LockHolder& lock_holder) {
  const ClusterState& state = lock_holder.state();
  if (!poll_ticket_) poll_ticket_ = named_ ? 0 : lock_holder.writer().open_poll({state.claim_id});
  if (!std::exchange(choosing_, true) && !named_) {
    facts.explain({Why::comparing_positions});
    look_ = facts.service.look(facts.step);
  }
  if (const auto looked = look_deadline_.take(facts, look_)) {
    if (!looked->ok)
      return Outcome{Verdict::give_up, {Why::unfit, "could not be looked at: " + looked->detail}};
    if (state.sync_standbys) facts.self.answered = state.claim_id;
  }
  if (!lock_holder.committed(*poll_ticket_)) return std::nullopt;
  if (!polled_at_) polled_at_ = facts.step.now();
  if (look_ || (!named_ && !facts.view.settled())) return std::nullopt;

  const Ranking ranking = rank_nodes(facts, state);
  const NodeRecord* writer = nullptr;
  const NodeRecord* best = &facts.self;
  bool waiting = false;
  Duration slowest_look{};
  for (const NodeRecord* other : facts.others()) {
    const bool fenced = other->name() == silenced_ || (state.last && state.last->holder == other->identity);
    if (other->may_take_writes && !fenced) writer = other;
    if (awaits(*other, state.claim_id)) {
      waiting = true;
      slowest_look = std::max(slowest_look, other->look_time);
    }
    // During a pause, only the loss of data is a reason to leave the cluster without an active.
    const bool rival = other->answered == state.claim_id && other->name() != declined_by_ &&
                       ranking.eligible(*other) &&
                       (!facts.held_by_pause(other->name()) || has_fresher_data(ranking, *other, facts.self));
    if (rival && ranking.merit(*other, *best) > 0) best = other;
  }
  const std::optional<Reason> doubt = ranking.missing_proof(facts.self, state.claim_id);
  waiting = waiting || (doubt && best == &facts.self);
  const Instant deadline = *polled_at_ + lock_holder.lease().length() / 2 + 2 * slowest_look;
  if ((waiting || writer != nullptr) && !facts.step.due_or_wake_at(deadline)) return std::nullopt;
  if (writer != nullptr) return Outcome{Verdict::give_up, {Why::other_service_active, writer->name()}};
  if (best != &facts.self && facts.held_by_pause(best->name()))
    return Outcome{Verdict::give_up, {Why::paused_behind, best->name()}};
  if (best != &facts.self)
    return Outcome{Verdict::pass_on, {Why::better_candidate, best->name()}, best->name()};
  if (doubt) return Outcome{Verdict::give_up, *doubt};
  if (auto objection = ranking.objection(facts.self)) return Outcome{Verdict::give_up, *objection};
  return Outcome{Verdict::promote};
}

}  // namespace tanist::controller
