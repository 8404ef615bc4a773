#include "controller/failover/failover.h"

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"
#include "controller/failover/phases/failsafe.h"
#include "controller/failover/replication/erasure.h"
#include "support/overloaded.h"

namespace tanist::controller {
namespace {

bool is_failed_promotion(Why why) { return why == Why::promote_failed || why == Why::promotion_lost_data; }

}  // namespace

Failover::Failover(std::shared_ptr<const config::Settings> settings, Identity identity,
                   std::optional<Memory> memory)
    : context_(std::move(settings), std::move(identity), std::move(memory)) {}

Decision Failover::step(Instant now, const Event& event, std::time_t date) {
  if (exited_) return {};
  Turn& turn = context_.turn;
  if (const char* phase = timed_phase()) count_time(tenure_->writer().change(), phase, now - turn.now());
  turn.begin(now, date);
  absorb(event);
  context_.view.advance(turn);
  context_.recall();
  context_.probes.collect(turn);
  context_.promotions.watch(now, context_.view.history());
  assess_service();
  if (tenure_) tenure_->collect(turn);

  for (;;) {
    describe_self();
    std::optional<Phase> next = std::visit([this](auto& phase) { return advance(phase); }, phase_);
    if (!next) break;
    phase_ = std::move(*next);
    if (std::holds_alternative<Standby>(phase_)) tenure_.reset();
  }

  extend_grant();
  const auto* reign = std::get_if<Reign>(&phase_);
  steward_.advance(context_, reign != nullptr && reign->serving() ? &*tenure_ : nullptr);
  peers_.advance(context_, tenure_ && !tenure_->ended() ? &*tenure_ : nullptr);
  operators_.advance(context_);
  pauses_.advance(context_);
  maintenance_requests_.advance(context_);
  maintenance_.advance(context_, follower_);
  strays_.advance(context_);
  describe_self();
  // Before the tenure's write, so that the others see a node's state no later than what it did.
  const bool was_registered = registration_.since().has_value();
  if (context_.service.known()) registration_.advance(turn, context_.view, context_.self);
  if (!was_registered && registration_.since()) turn.reached(now + 1ns);  // The phase has yet to hear of it.
  if (tenure_) {
    tenure_->send(turn);
    if (!tenure_->ended()) turn.reached(tenure_->lease().demote_at());
  }
  context_.chronicle.advance(turn, context_.view);
  turn.reached(now + context_.lease_length() / 4);  // Keeps the published status fresh.
  return turn.end();
}

void Failover::absorb(const Event& event) {
  Turn& turn = context_.turn;
  const Paths& paths = context_.view.paths;
  std::visit(
      Overloaded{
          [](const Tick&) {},
          [&](const client::SessionStatus& status) {
            context_.view.on_session(turn, status);
            if (context_.view.connected()) context_.chronicle.on_connected();
          },
          [&](const EnsembleReplied& answer) { turn.deliver(answer); },
          [&](const FencerFinished& answer) { turn.deliver(answer); },
          [&](const ActionFinished& answer) {
            context_.service.on(answer);
            turn.deliver(answer);
          },
          [&](const wire::WatchEvent& change) {
            context_.view.on_watch(change);
            context_.chronicle.on_watch(change);
            if (tenure_ && change.path == paths.lock) tenure_->doubt();
            if (change.path == paths.vouch || change.path == paths.handover || change.path == paths.pause)
              back_off_.reset();
          },
          [&](const HealthChanged& change) { context_.service.on(change); },
          [&](const Observed& report) { context_.service.on(report); },
          [&](const LeaseLapsed& lapse) {
            const bool current =
                std::holds_alternative<Reign>(phase_) && context_.service.armed_for(lapse.epoch);
            if (current) tenure_->end("the guard saw the lease run out");
          },
          [&](const Progressed& report) { context_.service.on(turn.now(), report); },
          [&](const Killed& killed) { record_kill(context_, killed); },
          [&](const ServiceAnswered& answer) { turn.deliver(answer); },
          [&](const PeerAsked& asked) { peers_.add(context_, asked); },
          [&](const HandoverAsked& asked) { operators_.add(context_, asked); },
          [&](const VouchAsked& asked) { operators_.add(context_, asked); },
          [&](const PauseAsked& asked) { pauses_.add(context_, asked); },
          [&](const MaintenanceAsked& asked) { maintenance_requests_.add(context_, asked); },
          [&](const PledgeAsked& asked) {
            turn.emit(AnswerPledge{asked.id, give_pledge(context_, asked.request, tenure_.has_value())});
          },
          [&](const PledgeAnswered& answer) { turn.deliver(answer); },
          [&](const Reloaded& reload) {
            context_.settings = reload.settings;
            failed_promotion_.reset();
          },
          [&](const StopAsked&) { stopping_ = true; },
      },
      event);
}

// What the latest event says of the service, its address and its data.
void Failover::assess_service() {
  MemberRecord& self = context_.self;
  LocalService& service = context_.service;
  service.assess(context_.turn, *context_.settings);
  const Observation& seen = service.seen();
  const std::optional<Position>& recorded = context_.history().position;
  std::optional<Position>& position = context_.position;
  position = seen.position;
  if (position && last_position_ && recorded) position = traced(*position, *last_position_, *recorded);
  if (position) last_position_ = position;
  if (recorded) delay_.sample(context_.turn.now(), *recorded, context_.settings->failover.max_delay);

  self.health = service.health().state;
  self.service = seen.role;
  self.instance = service.instance();
  reachability_.advance(context_);
  self.local = seen.local;
  self.fingerprint = context_.address.state == AddressState::proved ? service.fingerprint() : "";
  context_.service_doubt = doubt_about_service(context_);
  self.apart = context_.service_doubt || doubt_about_data(context_);

  static const Observation kNothing;
  const Observation& ours = context_.service_doubt ? kNothing : seen;
  self.service = ours.role;
  const bool delayed = ours.setup && ours.setup->delayed;
  self.priority = ours.never_promote || delayed ? 0 : context_.settings->node.priority;
  self.tells_position = context_.settings->preset || context_.settings->hooks.position;
  self.position = context_.service_doubt ? std::nullopt : position;
  // A server that the preset runs always has a position, once it can tell what it holds.
  const bool unread = ours.has_data == true && !ours.position && context_.traits().runs_server;
  self.has_data = unread ? std::nullopt : ours.has_data;
  self.replicating = ours.replicating;
  self.has_upstream = ours.upstream || ours.fed_by_stranger;
  self.upstream = ours.upstream;
  self.was_primary = ours.was_primary;
  self.durable = ours.durable;
  self.keys = ours.keys;
  context_.key_count.compare(context_.history(), context_.view.term.seen_at(), self,
                             context_.settings->failover.max_delay);
  self.hazardous = !ours.hazards.empty() || context_.would_lack_replicas();
  self.applied = context_.traits().runs_server ? ours.applied : std::nullopt;
  self.resumable = ours.resumable;
  self.archived = ours.archived;
  self.archiving = ours.archiving;
  if (ours.setup) self.setup = ours.setup;
  using Tenths = std::chrono::duration<std::int64_t, std::deci>;
  if (seen.hook_times.look > Duration::zero())
    self.look_time = std::chrono::floor<Tenths>(seen.hook_times.look);
}

// What the phase, too, may have changed.
void Failover::describe_self() {
  MemberRecord& self = context_.self;
  const LocalService& service = context_.service;
  const Breadcrumb* active = context_.active();
  const bool ours = !context_.service_doubt;
  const std::optional<Reason> unfit = unfitness(context_);
  self.lease = context_.lease_length();
  self.role = role();
  self.obstacle = unfit ? code_of(unfit->why) : "";
  self.willing = !unfit && !stopping_ && (!at_fault_ || back_off_.over(context_.turn));
  self.rate_limited = is_rate_limited(context_);
  self.following = !tenure_ && !self.apart && active != nullptr && follower_.follows(context_, *active);
  self.paused = context_.view.paused();
  self.may_take_writes = ours && service.may_take_writes();
  self.demoted = ours && (!service.may_be_active() || service.seems_dead());
  self.stuck = service.demotion_failure() && !service.seems_dead();
}

std::optional<Failover::Phase> Failover::advance(Standby& /*phase*/) {
  const ClusterView& view = context_.view;
  const std::optional<Reason>& obstacle = registration_.obstacle();
  if (context_.service.known()) follower_.advance(context_, registration_.since().has_value());
  if (registration_.since()) poll_answerer_.advance(context_);
  if (drop_orphan_lock()) return std::nullopt;
  if (stopping_ || (obstacle && obstacle->why == Why::twin_refused)) {
    leave();
    return std::nullopt;
  }
  if (!context_.service.known() || context_.service.demoting()) return std::nullopt;

  if (!view.connected()) {
    // An election in the ensemble is not worth a line.
    const bool first = view.link_changed_at() == Instant::min();
    if (first || context_.turn.reached(view.link_changed_at() + context_.lease_length() / 2)) {
      context_.explain({Why::no_ensemble});
    }
  } else if (view.refusal() || obstacle) {
    context_.explain(view.refusal() ? *view.refusal() : *obstacle);
  } else if (view.settled() && registration_.since()) {
    return compete();
  }
  return std::nullopt;
}

// A lock that is this session's with no tenure behind it: the lease ran out while the session lived
// on, or the reply to a claim or a release was lost. The breadcrumb stays, so dropping it is safe.
bool Failover::drop_orphan_lock() {
  const ClusterView& view = context_.view;
  if (const auto reply = orphan_removal_.take();
      reply && reply->error != wire::Error::ok && view.connected()) {
    back_off_.failed(context_.turn.now());
  }
  if (!view.settled() || !view.lock.exists() || view.lock.stat().ephemeral_owner != view.session().id)
    return false;
  if (stopping_) return false;  // Closing the session drops it.
  if (!orphan_removal_ && back_off_.over(context_.turn)) {
    orphan_removal_ = context_.turn.ask(
        wire::Multi{{wire::Check{view.paths.term, view.term.stat().version}, wire::Delete{view.paths.lock}}});
  }
  return true;
}

std::optional<Failover::Phase> Failover::compete() {
  const ClusterView& view = context_.view;
  const std::optional<Reason> hindrance = candidacy_.hindrance(context_, *registration_.since());
  const bool stray = context_.service.may_be_active() && !context_.cluster_is_new();
  if (stray && context_.service.demotion_failure()) return std::nullopt;
  if (hindrance && hindrance->why == Why::other_is_taking_over && view.active() != nullptr) {
    stand_by(*view.active());
    return std::nullopt;
  }
  // While nodes take turns at a fence that fails, each keeps saying so.
  const Breadcrumb* victim = context_.unfenced();
  const bool in_turn = !hindrance || hindrance->why == Why::other_is_taking_over ||
                       hindrance->why == Why::deferring || hindrance->why == Why::awaiting_members;
  const bool blocked = in_turn && context_.reason.why == Why::cannot_fence && victim != nullptr &&
                       context_.reason.subject == victim->holder.node;
  const bool resting = is_resting();
  if (hindrance && !blocked && !resting) context_.explain(*hindrance);
  if (hindrance || resting || stray) return std::nullopt;

  const std::optional<LockRecord>& silent = view.lock.record();
  const Reason claim = view.lock.exists()
                           ? Reason{Why::claiming_silent_lock, silent ? silent->holder.node : "its holder"}
                           : Reason{Why::claiming_free_lock};
  blocked ? context_.turn.announce(claim) : context_.explain(claim);

  const Term& found = context_.history();
  Takeover takeover(context_, found.successor == passed_to_ && !found.drained ? passed_to_ : "");
  TermWriter writer(found, fmt::format("{}.{}", context_.self.identity.process, ++claims_));
  note_claim(context_, writer.change());
  takeover.poll_with_claim(writer);
  tenure_.emplace(context_.turn, view, LockRecord{context_.self.identity, context_.lease_length()},
                  std::move(writer));
  return takeover;
}

// A node that was passed the lock has no more reason to wait: whoever passed it has done the fencing.
bool Failover::is_resting() {
  if (back_off_.over(context_.turn)) at_fault_ = false;
  const Term& history = context_.history();
  const bool invited = history.successor == context_.self.name() && !at_fault_;
  if (invited && std::exchange(invited_by_, history.tenure) != history.tenure) back_off_.reset();
  return !back_off_.over(context_.turn);
}

void Failover::stand_by(const Breadcrumb& active) {
  back_off_.reset();
  passed_to_.clear();
  context_.explain(follower_.standing(context_, active));
}

std::optional<Failover::Phase> Failover::advance(Takeover& phase) {
  if (tenure_->ended()) {
    phase.cancel(context_);
    if (tenure_->won()) context_.explain({.why = Why::lease_lost, .detail = *tenure_->ended()});
    // Losing the race changes the view. Any other failure would repeat at once.
    const bool unchanged = context_.view.settled() && !context_.view.lock.exists();
    if (!tenure_->won() && unchanged) back_off_.failed(context_.turn.now());
    return Standby{};
  }
  if (!tenure_->won()) return std::nullopt;
  if (!context_.cluster_is_new()) follower_.advance(context_, true);

  const std::optional<Takeover::Outcome> outcome =
      stopping_ ? Takeover::Outcome{Takeover::Verdict::give_up, {Why::stopping}}
                : phase.advance(context_, *tenure_);
  if (!outcome) return std::nullopt;
  phase.cancel(context_);
  switch (outcome->verdict) {
    case Takeover::Verdict::promote:
    case Takeover::Verdict::adopt:
      follower_.forget();
      return Reign(context_, *tenure_, outcome->verdict == Takeover::Verdict::adopt);
    case Takeover::Verdict::pass_on:
      context_.explain(outcome->reason);
      passed_to_ = outcome->successor;
      tenure_->writer().pass_to(passed_to_);
      break;
    case Takeover::Verdict::give_up:
      suffer(outcome->reason);
      break;
  }
  return release();
}

std::optional<Failover::Phase> Failover::advance(Reign& phase) {
  const std::optional<Reign::End> end =
      tenure_->ended() ? Reign::End{{.why = Why::lease_lost, .detail = *tenure_->ended()}}
                       : phase.advance(context_, *tenure_, stopping_);
  if (!end) {
    if (!phase.serving()) return std::nullopt;
    back_off_.reset();
    failed_promotion_.reset();
    return std::nullopt;
  }
  is_failed_promotion(end->reason.why) ? suffer(end->reason) : context_.explain(end->reason);
  note_departure(*end);
  if (!context_.service.may_be_active()) {  // It ended before the promotion.
    tenure_->writer().mark_demoted(std::nullopt, "", false);
    return tenure_->ended() ? Phase(Standby{}) : release();
  }
  return Demotion(context_, *tenure_, *end);
}

std::optional<Failover::Phase> Failover::advance(Demotion& phase) {
  const std::optional<ActionFinished> finished = phase.advance(context_, *tenure_, stopping_);
  if (!finished) return std::nullopt;
  if (!finished->ok) suffer({.why = Why::demote_failed, .detail = finished->detail});
  if (tenure_->ended()) return Standby{};

  const Reign::End& end = phase.end();
  if (finished->ok) {
    context_.turn.announce({Why::released});
    // What a service tells after a restart, or after another hand has moved it, is not its last as the
    // active.
    const bool intact = end.reason.why != Why::service_restarted && end.reason.why != Why::role_drifted &&
                        end.reason.why != Why::service_stopped;
    tenure_->writer().mark_demoted(intact ? finished->observation.position : std::nullopt, end.successor,
                                   end.lossless);
    if (!end.successor.empty() && end.successor != context_.self.name())
      linger_until_ = context_.turn.now() + context_.lease_length();
  } else if (!context_.service.seems_dead()) {
    tenure_->writer().mark_stuck();
  }
  return release();
}

std::optional<Failover::Phase> Failover::advance(Releasing& /*phase*/) {
  if (!tenure_->ended()) return std::nullopt;
  return Standby{};
}

Failover::Phase Failover::release() {
  tenure_->release();
  return Releasing{};
}

void Failover::suffer(Reason setback) {
  at_fault_ = is_failed_promotion(setback.why) || setback.why == Why::demote_failed;
  if (is_failed_promotion(setback.why)) {
    failed_promotion_ = setback;
    failed_promotion_at_ = context_.turn.now();
  }
  back_off_.failed(context_.turn.now());
  context_.turn.announce(setback);
  context_.reason = std::move(setback);
}

// Grants go on through a demotion that we chose, so that it has its hook's full timeout.
void Failover::extend_grant() {
  const bool reigning = std::holds_alternative<Reign>(phase_) || std::holds_alternative<Demotion>(phase_);
  if (reigning && !tenure_->ended()) context_.service.extend(context_.turn, tenure_->lease());
}

// The ensemble member in this process stops with it, so a successor is given time to take over first.
void Failover::leave() {
  const bool succeeded = context_.view.settled() && context_.view.active() != nullptr && !follower_.busy();
  if (context_.service.demoting() || (!succeeded && !context_.turn.reached(linger_until_))) return;
  context_.explain(stopping_ ? Reason{Why::stopping} : *registration_.obstacle());
  context_.turn.emit(Exit{stopping_ && !context_.service.armed()});
  exited_ = true;
}

}  // namespace tanist::controller
