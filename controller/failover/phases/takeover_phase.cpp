#include "controller/failover/phases/takeover_phase.h"

#include <algorithm>
#include <utility>

#include "controller/failover/election/eligibility.h"
#include "controller/failover/report/history_builder.h"

namespace tanist::controller {
namespace {

bool has_fresher_data(const Ranking& ranking, MemberRecord member, const MemberRecord& than) {
  member.priority = than.priority;
  member.health = than.health;
  member.hazardous = than.hazardous;
  return ranking.merit(member, than) > 0;
}

}  // namespace

Takeover::Takeover(const Context& context, std::string spurned)
    : founding_(context.cluster_is_new()),
      chosen_(context.history().successor == context.self.name()),
      spurned_(std::move(spurned)) {
  const Term& history = context.history();
  named_ = rank_nodes(context, history).forced(context.self) ||
           (history.drained && history.successor == context.self.name() &&
            has_reached(context.self.position, history.position));
  if (const Breadcrumb* victim = context.unfenced())
    fencing_.emplace(context, *victim, context.view.term.seen_at());
}

void Takeover::poll_with_claim(TermWriter& claim) {
  if (!fencing_ && !named_ && !founding_) poll_ticket_ = claim.open_poll({claim.term().tenure});
}

void Takeover::cancel(Context& context) {
  if (fencing_) fencing_->cancel(context);
}

std::optional<Takeover::Outcome> Takeover::advance(Context& context, Tenure& tenure) {
  if (auto reason = unfitness(context)) return Outcome{Verdict::give_up, *reason};
  if (founding_ && context.service.seen().role == ServiceRole::active) return Outcome{Verdict::adopt};
  if (!founding_ && context.service.may_be_active()) return Outcome{Verdict::give_up, {Why::demoting_stray}};
  if (!chosen_ && context.held_by_pause(context.self.name())) return Outcome{Verdict::give_up, {Why::paused}};
  if (fencing_) {
    if (auto outcome = fence(context, tenure); outcome || fencing_) return outcome;
  }
  return choose(context, tenure);
}

std::optional<Takeover::Outcome> Takeover::fence(Context& context, Tenure& tenure) {
  const std::string victim = fencing_->victim().holder.node;
  const bool retrying = context.reason.why == Why::cannot_fence && context.reason.subject == victim;
  if (!retrying) context.explain({Why::fencing, victim});
  const std::optional<FenceOutcome> outcome = fencing_->advance(context);
  if (!outcome) return std::nullopt;
  if (!outcome->fenced) {
    if (outcome->victim_stuck) tenure.writer().mark_stuck();
    return Outcome{Verdict::give_up, {Why::cannot_fence, victim, outcome->detail}};
  }
  context.explain({Why::fenced, victim, outcome->detail});
  tenure.writer().mark_fenced(fencing_->victim());
  note_fencer(tenure.writer().change(), outcome->fencer, outcome->detail);
  if (!outcome->victim_answered) silenced_ = victim;
  fencing_.reset();
  return std::nullopt;
}

bool Takeover::awaits(const MemberRecord& member, const std::string& poll) const {
  if (named_ || member.answered == poll || member.name() == silenced_ || member.priority == 0) return false;
  return member.willing || member.health == healthcheck::State::initializing;
}

std::optional<Takeover::Outcome> Takeover::choose(Context& context, Tenure& tenure) {
  const Term& term = tenure.term();
  if (!poll_ticket_) poll_ticket_ = named_ ? 0 : tenure.writer().open_poll({term.tenure});
  if (!std::exchange(choosing_, true) && !named_) {
    context.explain({Why::comparing_positions});
    look_ = context.service.look(context.turn);
  }
  if (const auto looked = look_deadline_.take(context, look_)) {
    if (!looked->ok)
      return Outcome{Verdict::give_up, {Why::unfit, "could not be looked at: " + looked->detail}};
    if (term.quorum) context.self.answered = term.tenure;
  }
  if (!tenure.committed(*poll_ticket_)) return std::nullopt;
  if (!polled_at_) polled_at_ = context.turn.now();
  if (look_ || (!named_ && !context.view.settled())) return std::nullopt;

  const Ranking ranking = rank_nodes(context, term);
  const MemberRecord* writer = nullptr;
  const MemberRecord* best = &context.self;
  bool waiting = false;
  Duration slowest_look{};
  for (const MemberRecord* other : context.others()) {
    const bool fenced = other->name() == silenced_ || (term.last && term.last->holder == other->identity);
    if (other->may_take_writes && !fenced) writer = other;
    if (awaits(*other, term.tenure)) {
      waiting = true;
      slowest_look = std::max(slowest_look, other->look_time);
    }
    // During a pause, only the loss of data is a reason to leave the cluster without an active.
    const bool rival =
        other->answered == term.tenure && other->name() != spurned_ && ranking.eligible(*other) &&
        (!context.held_by_pause(other->name()) || has_fresher_data(ranking, *other, context.self));
    if (rival && ranking.merit(*other, *best) > 0) best = other;
  }
  const std::optional<Reason> doubt = ranking.doubt(context.self, term.tenure);
  waiting = waiting || (doubt && best == &context.self);
  const Instant deadline = *polled_at_ + tenure.lease().length() / 2 + 2 * slowest_look;
  if ((waiting || writer != nullptr) && !context.turn.reached(deadline)) return std::nullopt;
  if (writer != nullptr) return Outcome{Verdict::give_up, {Why::other_service_active, writer->name()}};
  if (best != &context.self && context.held_by_pause(best->name()))
    return Outcome{Verdict::give_up, {Why::paused_behind, best->name()}};
  if (best != &context.self)
    return Outcome{Verdict::pass_on, {Why::better_candidate, best->name()}, best->name()};
  if (doubt) return Outcome{Verdict::give_up, *doubt};
  if (auto objection = ranking.objection(context.self)) return Outcome{Verdict::give_up, *objection};
  return Outcome{Verdict::promote};
}

}  // namespace tanist::controller
