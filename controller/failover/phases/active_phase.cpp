#include "controller/failover/phases/active_phase.h"

#include <algorithm>

#include "controller/failover/election/eligibility.h"
#include "controller/failover/replication/replication_manager.h"
#include "controller/failover/report/history_builder.h"

namespace tanist::controller {
namespace {

Duration overrun(const Context& context) {
  return context.service.seen().killable ? Duration::zero() : context.settings->hooks.timeout;
}

}  // namespace

Reign::Reign(Context& context, Tenure& tenure, bool adopting)
    : adopting_(adopting),
      loses_history_(loses_history(context, tenure.term())),
      instance_(context.service.seen().instance) {
  // An override also gives up on the nodes that are gone.
  if (rank_nodes(context, tenure.term()).forced(context.self)) tenure.writer().forget_nodes();
  record(context, tenure, promotable_position(context.service.seen()));
}

bool Reign::serving() const {
  return stage_ == Stage::serving && !drain_ && !(handover_ && handover_->writes_stopped());
}

Role Reign::role() const {
  if (stage_ != Stage::serving) return Role::promoting;
  return serving() ? Role::active : Role::draining;
}

void Reign::record(Context& context, Tenure& tenure, std::optional<Position> proved) {
  const Term& term = tenure.term();
  TermWriter& writer = tenure.writer();
  if (context.traits().runs_server) instance_ = context.service.seen().instance;  // A drain stops it.
  note_data_left(context, term, writer.change());
  const Breadcrumb breadcrumb{.holder = context.self.identity,
                              .epoch = context.epoch_after(term.epoch()),
                              .lease = tenure.lease().length(),
                              .overrun = overrun(context),
                              .backers = list_backers(context, term),
                              .instance = instance_,
                              .fingerprint = context.self.fingerprint};
  ticket_ = writer.begin_promotion(plan_promotion(context, term, breadcrumb), context.self.identity.process);
  stage_ = Stage::recording;
  proved_ = std::move(proved);
  asked_again_ = false;
  hold_ = {};  // A promotion ends a hold.
}

std::optional<Reign::End> Reign::advance(Context& context, Tenure& tenure, bool stopping) {
  if (stage_ != Stage::serving) {
    if (stopping) return End{{Why::stopping}};
    if (auto end = promote(context, tenure); end || stage_ != Stage::serving) return end;
  }
  if (restarted(context)) return End{{Why::service_restarted}};
  if (serving()) {
    if (!stopping && resume_in_place(context, tenure)) return std::nullopt;
    if (auto reason = trouble(context, tenure.term())) return End{*reason};
    keep_records(context, tenure);
    hold_.advance(context, tenure);
    if (handover_) health_.watch_for_restart(context);
    drop_needless_handover(context, tenure);
    if (context.in_maintenance) return std::nullopt;
    if (context.service.healthy()) well_by_ = Instant::min();
    if (!handover_ && !stopping && context.turn.reached(well_by_)) {
      if (auto end = weigh_health(context, tenure); end || stage_ != Stage::serving) return end;
    }
  }
  if (parting_ || (stopping && !handover_ && context.view.paused())) return step_aside(context, tenure);
  return hand_over(context, tenure, stopping);
}

// As after `pg_ctl restart`. To move the role would gain nothing, and empty the unlogged tables.
bool Reign::resume_in_place(Context& context, Tenure& tenure) {
  const Observation& seen = context.service.seen();
  if (!seen.resumable || !has_reached(seen.position, tenure.term().position)) return false;
  if (handover_) {
    refusal_ = std::exchange(handover_, std::nullopt)->wish();
    refusal_->refusal = "its service was restarted meanwhile";
  }
  const Reason reason{Why::resuming_in_place};
  context.explain(reason);
  note_cause(tenure.writer().change(), reason.why, cause_of(reason));
  tenure.writer().begin_drain();
  tenure.writer().end_drain(seen.position);
  record(context, tenure, seen.position);
  return true;
}

std::optional<Reign::End> Reign::weigh_health(Context& context, Tenure& tenure) {
  const HealthPolicy::Verdict verdict = health_.advance(context, tenure.term());
  if (verdict == HealthPolicy::Verdict::stay) return std::nullopt;
  if (verdict == HealthPolicy::Verdict::promote_again) {
    note_cause(tenure.writer().change(), Why::service_restarted,
               "the service is well again, and may have restarted");
    record(context, tenure, tenure.term().position);
    return std::nullopt;
  }
  illness_ = {.why = Why::unhealthy, .detail = context.service.health().detail};
  if (verdict == HealthPolicy::Verdict::step_down) return End{illness_};
  handover_.emplace(context, HandoverRecord{.id = kHealthWish});
  context.explain({.why = Why::moving_for_health, .detail = illness_.detail});
  return std::nullopt;
}

// News of a pause may come after the order to stop, and a service may recover while a standby catches up.
void Reign::drop_needless_handover(Context& context, Tenure& tenure) {
  if (!handover_) return;
  const bool paused = context.view.paused();
  const std::string& id = handover_->wish().id;
  if ((id == kStopWish && paused) || (id == kHealthWish && (paused || context.service.healthy()))) {
    Handover::cancel(tenure);
    handover_.reset();
  }
}

std::optional<Reign::End> Reign::promote(Context& context, Tenure& tenure) {
  const Term& term = tenure.term();
  if (restarted(context)) return End{{Why::service_restarted}};
  if (stage_ == Stage::recording) {
    if (!tenure.committed(ticket_)) return std::nullopt;
    context.remember(term);
    context.service.arm(context.turn, term.epoch(), tenure.lease());
    if (!adopting_) {
      context.explain({.why = Why::promoting, .detail = epoch_text(term.epoch())});
      promotion_ = context.turn.run(promotion_of(context, term));
    }
    stage_ = Stage::promoting;
  }
  if (const auto finished = action_deadline_.take(context, promotion_)) {
    if (!finished->ok) return End{{.why = Why::promote_failed, .detail = finished->detail}};
    const std::optional<Position>& held = finished->observation.position;
    if (held && !has_reached(held, proved_)) return End{{Why::promotion_lost_data}};
    if (!held && proved_ && !std::exchange(asked_again_, true))
      promotion_ = context.service.look(context.turn);
  }
  if (!promotion_) begin_serving(context, tenure);
  return std::nullopt;
}

bool Reign::restarted(const Context& context) const {
  const std::string& instance = context.service.seen().instance;
  return !instance.empty() && !instance_.empty() && instance != instance_;
}

void Reign::begin_serving(Context& context, Tenure& tenure) {
  const Term& term = tenure.term();
  stage_ = Stage::serving;
  // A server that the promotion has started, or opened, has yet to pass its checks.
  if (context.traits().runs_server && !context.service.healthy())
    well_by_ = context.turn.now() + time_to_recover(context.settings->health);
  instance_ = context.service.instance();
  const std::string from = term.last_active;
  // A position that could not be read just now is at least the one that won.
  const std::optional<Position>& held = context.position;
  if (std::exchange(loses_history_, false)) record_lost_history(context, from, term.epoch());
  record_succession(context, tenure.writer().begin_serving(held ? held : proved_), from, term.epoch());
  context.explain({.why = std::exchange(adopting_, false) ? Why::adopted : Why::promoted,
                   .detail = epoch_text(term.epoch())});
  refuse_handover(context);
}

std::optional<Reason> Reign::trouble(const Context& context, const Term& term) const {
  const Observation& seen = context.service.seen();
  if (seen.role == ServiceRole::stopped) return Reason{Why::service_stopped};
  if (has_fallen(seen.position, term.position) || (!seen.instance.empty() && seen.instance != instance_))
    return Reason{Why::service_restarted};
  if (seen.role == ServiceRole::standby) return Reason{Why::role_drifted};
  for (const MemberRecord* other : context.others()) {
    if (other->memory && other->memory->cluster_id == term.cluster_id &&
        other->memory->last.epoch > term.epoch()) {
      return Reason{Why::later_epoch_known, other->name()};
    }
  }
  return std::nullopt;
}

void Reign::keep_records(Context& context, Tenure& tenure) {
  const Term& term = tenure.term();
  TermWriter& writer = tenure.writer();
  const Observation& seen = context.service.seen();
  if (seen.position) writer.advance_position(*seen.position);

  Breadcrumb own = *term.last;
  // A preset, which has an instance, loses its hold on the process just before it sees the death.
  const bool maybe_dying =
      !instance_.empty() && seen.role != ServiceRole::active && own.overrun == Duration::zero();
  if (!maybe_dying) own.overrun = overrun(context);
  own.instance = instance_;
  if (!context.self.fingerprint.empty()) own.fingerprint = context.self.fingerprint;
  writer.amend_breadcrumb(std::move(own));

  standbys_.advance(context, writer);
  failsafe_.advance(context, tenure);
  context.remember(term);
}

std::optional<Reign::End> Reign::hand_over(Context& context, Tenure& tenure, bool stopping) {
  if (!handover_) {
    const HandoverRecord* wish = context.view.open_handover();
    if (stopping) {
      handover_.emplace(context, HandoverRecord{.id = kStopWish});
    } else if (wish != nullptr && wish->epoch == tenure.term().epoch() && wish->id != last_wish_) {
      last_wish_ = wish->id;
      handover_.emplace(context, *wish);
    } else {
      return std::nullopt;
    }
    context.explain(
        {.why = Why::awaiting_successor,
         .detail = stopping ? "the sidecar was told to stop" : "an operator asked for a handover"});
  }
  const std::optional<Handover::Outcome> outcome = handover_->advance(context, tenure);
  if (!outcome) return std::nullopt;
  const bool ill = handover_->wish().id == kHealthWish;
  if (!outcome->successor.empty()) {
    return End{{Why::handing_over, outcome->successor},
               outcome->successor,
               outcome->lossless,
               ill ? std::optional(illness_) : std::nullopt};
  }
  if (stopping && (handover_->wish().id == kStopWish || handover_->writes_stopped()))
    return End{{.why = Why::no_successor, .detail = outcome->obstacle}};
  if (ill && outcome->drain_failed && !context.service.healthy() &&
      fit_successor(context, tenure.term(), Fitness::healthy) != nullptr) {
    return End{illness_};
  }

  const bool writes_stopped = handover_->writes_stopped();
  refusal_ = handover_->wish();
  refusal_->refusal = outcome->obstacle;
  handover_.reset();
  if (ill) health_.on_handover_failed(context.turn.now());
  const Reason abandoned{.why = Why::handover_abandoned, .detail = outcome->obstacle};
  context.explain(abandoned);
  if (writes_stopped) {
    note_cause(tenure.writer().change(), abandoned.why, cause_of(abandoned));
    record(context, tenure,
           tenure.term().position);  // The operator hears of it once the service takes writes again.
    return std::nullopt;
  }
  Handover::cancel(tenure);
  refuse_handover(context);
  return stopping ? advance(context, tenure, stopping) : std::nullopt;
}

// A handover to this node's next run, which can then promote with no fencing and no election.
std::optional<Reign::End> Reign::step_aside(Context& context, Tenure& tenure) {
  const Term& term = tenure.term();
  if (!parting_) {
    context.explain({Why::stopping_paused});
    parting_ = tenure.writer().begin_drain();
    parting_at_ = context.turn.now();
  }
  if (!drain_) {
    if (!tenure.committed(*parting_) && !context.turn.reached(parting_at_ + tenure.lease().length()))
      return std::nullopt;
    drain_ = context.turn.run(RunAction{.action = Action::drain, .epoch = term.epoch()});
  }
  const std::optional<ActionFinished> drained = action_deadline_.take(context, drain_);
  if (!drained) return std::nullopt;
  const std::optional<Position>& last = drained->observation.position;
  const bool final = drained->ok && last && has_reached(last, term.position);
  if (final) tenure.writer().end_drain(last);
  return End{{Why::stopping_paused}, context.self.name(), final};
}

void Reign::refuse_handover(Context& context) {
  const std::optional<HandoverRecord> refusal = std::exchange(refusal_, std::nullopt);
  const Watched<HandoverRecord>& znode = context.view.handover;
  if (!refusal || !znode.record() || znode.record()->id != refusal->id) return;
  context.turn.ask(wire::SetData{znode.path(), encode(*refusal), znode.stat().version});
}

}  // namespace tanist::controller
