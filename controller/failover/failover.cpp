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
                   std::optional<PersistedState> persisted)
    : facts_(std::move(settings), std::move(identity), std::move(persisted)) {}

Decision Failover::step(Instant now, const Event& event, std::time_t date) {
  if (exited_) return {};
  Step& step = facts_.step;
  if (const char* phase = timed_phase()) count_time(lock_holder_->writer().change(), phase, now - step.now());
  step.begin(now, date);
  absorb(event);
  facts_.view.advance(step);
  facts_.recall();
  facts_.probes.collect(step);
  facts_.promotions.watch(now, facts_.view.cluster_state());
  assess_service();
  if (lock_holder_) lock_holder_->collect(step);

  for (;;) {
    describe_self();
    std::optional<Phase> next = std::visit([this](auto& phase) { return advance(phase); }, phase_);
    if (!next) break;
    phase_ = std::move(*next);
    if (std::holds_alternative<Standby>(phase_)) lock_holder_.reset();
  }

  extend_grant();
  const auto* active_phase = std::get_if<ActivePhase>(&phase_);
  replication_.advance(facts_, active_phase != nullptr && active_phase->serving() ? &*lock_holder_ : nullptr);
  peers_.advance(facts_, lock_holder_ && !lock_holder_->ended() ? &*lock_holder_ : nullptr);
  operators_.advance(facts_);
  pauses_.advance(facts_);
  maintenance_requests_.advance(facts_);
  maintenance_.advance(facts_, reconciler_);
  strays_.advance(facts_);
  describe_self();
  // Before the claim's write, so that the others see a node's state no later than what it did.
  const bool was_registered = presence_.since().has_value();
  if (facts_.service.known()) presence_.advance(step, facts_.view, facts_.self);
  if (!was_registered && presence_.since())
    step.due_or_wake_at(now + 1ns);  // The phase has yet to hear of it.
  if (lock_holder_) {
    lock_holder_->send(step);
    if (!lock_holder_->ended()) step.due_or_wake_at(lock_holder_->lease().demote_at());
  }
  facts_.history_log.advance(step, facts_.view);
  step.due_or_wake_at(now + facts_.lease_length() / 4);  // Keeps the published status fresh.
  return step.end();
}

void Failover::absorb(const Event& event) {
  Step& step = facts_.step;
  const Paths& paths = facts_.view.paths;
  std::visit(
      Overloaded{
          [](const Tick&) {},
          [&](const client::SessionStatus& status) {
            facts_.view.on_session(step, status);
            if (facts_.view.connected()) facts_.history_log.on_connected();
          },
          [&](const EnsembleReplied& answer) { step.deliver(answer); },
          [&](const FencerFinished& answer) { step.deliver(answer); },
          [&](const ActionFinished& answer) {
            facts_.service.on(answer);
            step.deliver(answer);
          },
          [&](const wire::WatchEvent& change) {
            facts_.view.on_watch(change);
            facts_.history_log.on_watch(change);
            if (lock_holder_ && change.path == paths.lock) lock_holder_->recheck_ownership();
            if (change.path == paths.vouch || change.path == paths.handover || change.path == paths.pause)
              back_off_.reset();
          },
          [&](const HealthChanged& change) { facts_.service.on(change); },
          [&](const Observed& report) { facts_.service.on(report); },
          [&](const LeaseLapsed& lapse) {
            const bool current =
                std::holds_alternative<ActivePhase>(phase_) && facts_.service.armed_for(lapse.epoch);
            if (current) lock_holder_->end("the guard saw the lease run out");
          },
          [&](const Progressed& report) { facts_.service.on(step.now(), report); },
          [&](const Killed& killed) { record_kill(facts_, killed); },
          [&](const ServiceAnswered& answer) { step.deliver(answer); },
          [&](const PeerAsked& asked) { peers_.add(facts_, asked); },
          [&](const HandoverAsked& asked) { operators_.add(facts_, asked); },
          [&](const VouchAsked& asked) { operators_.add(facts_, asked); },
          [&](const PauseAsked& asked) { pauses_.add(facts_, asked); },
          [&](const MaintenanceAsked& asked) { maintenance_requests_.add(facts_, asked); },
          [&](const PledgeAsked& asked) {
            step.emit(AnswerPledge{asked.id, give_pledge(facts_, asked.request, lock_holder_.has_value())});
          },
          [&](const PledgeAnswered& answer) { step.deliver(answer); },
          [&](const Reloaded& reload) {
            facts_.settings = reload.settings;
            failed_promotion_.reset();
          },
          [&](const StopAsked&) { stopping_ = true; },
      },
      event);
}

// What the latest event says of the service, its address and its data.
void Failover::assess_service() {
  NodeRecord& self = facts_.self;
  LocalService& service = facts_.service;
  service.assess(facts_.step, *facts_.settings);
  const Observation& seen = service.seen();
  const std::optional<Position>& recorded = facts_.cluster_state().position;
  std::optional<Position>& position = facts_.position;
  position = seen.position;
  if (position && last_position_ && recorded) position = traced(*position, *last_position_, *recorded);
  if (position) last_position_ = position;
  if (recorded) delay_.sample(facts_.step.now(), *recorded, facts_.settings->failover.max_delay);

  self.health = service.health().state;
  self.service = seen.role;
  self.instance = service.instance();
  reachability_.advance(facts_);
  self.local = seen.local;
  self.fingerprint = facts_.address.state == AddressState::proved ? service.fingerprint() : "";
  facts_.service_doubt = doubt_about_service(facts_);
  self.apart = facts_.service_doubt || doubt_about_data(facts_);

  static const Observation kNothing;
  const Observation& ours = facts_.service_doubt ? kNothing : seen;
  self.service = ours.role;
  const bool delayed = ours.setup && ours.setup->delayed;
  self.priority = ours.never_promote || delayed ? 0 : facts_.settings->node.priority;
  self.tells_position = facts_.settings->preset || facts_.settings->hooks.position;
  self.position = facts_.service_doubt ? std::nullopt : position;
  // A server that the preset runs always has a position, once it can tell what it holds.
  const bool unread = ours.has_data == true && !ours.position && facts_.traits().runs_server;
  self.has_data = unread ? std::nullopt : ours.has_data;
  self.replicating = ours.replicating;
  self.has_upstream = ours.upstream || ours.fed_by_stranger;
  self.upstream = ours.upstream;
  self.was_primary = ours.was_primary;
  self.durable = ours.durable;
  self.keys = ours.keys;
  facts_.key_count.compare(facts_.cluster_state(), facts_.view.state.seen_at(), self,
                           facts_.settings->failover.max_delay);
  self.hazardous = !ours.hazards.empty() || facts_.would_lack_replicas();
  self.applied = facts_.traits().runs_server ? ours.applied : std::nullopt;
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
  NodeRecord& self = facts_.self;
  const LocalService& service = facts_.service;
  const Breadcrumb* active = facts_.active();
  const bool ours = !facts_.service_doubt;
  const std::optional<Reason> unfit = unfitness(facts_);
  self.lease = facts_.lease_length();
  self.role = role();
  self.obstacle = unfit ? code_of(unfit->why) : "";
  self.can_promote = !unfit && !stopping_ && (!at_fault_ || back_off_.over(facts_.step));
  self.rate_limited = is_rate_limited(facts_);
  self.following = !lock_holder_ && !self.apart && active != nullptr && reconciler_.follows(facts_, *active);
  self.paused = facts_.view.paused();
  self.may_take_writes = ours && service.may_take_writes();
  self.demoted = ours && (!service.may_be_active() || service.seems_dead());
  self.stuck = service.demotion_failure() && !service.seems_dead();
}

std::optional<Failover::Phase> Failover::advance(Standby& /*phase*/) {
  const ClusterView& view = facts_.view;
  const std::optional<Reason>& obstacle = presence_.obstacle();
  if (facts_.service.known()) reconciler_.advance(facts_, presence_.since().has_value());
  if (presence_.since()) poll_answerer_.advance(facts_);
  if (drop_orphan_lock()) return std::nullopt;
  if (stopping_ || (obstacle && obstacle->why == Why::twin_refused)) {
    leave();
    return std::nullopt;
  }
  if (!facts_.service.known() || facts_.service.demoting()) return std::nullopt;

  if (!view.connected()) {
    // An election in the ensemble is not worth a line.
    const bool first = view.link_changed_at() == Instant::min();
    if (first || facts_.step.due_or_wake_at(view.link_changed_at() + facts_.lease_length() / 2)) {
      facts_.explain({Why::no_ensemble});
    }
  } else if (view.refusal() || obstacle) {
    facts_.explain(view.refusal() ? *view.refusal() : *obstacle);
  } else if (view.settled() && presence_.since()) {
    return compete();
  }
  return std::nullopt;
}

// A lock that is this session's with no claim behind it: the lease ran out while the session lived
// on, or the reply to a claim or a release was lost. The breadcrumb stays, so dropping it is safe.
bool Failover::drop_orphan_lock() {
  const ClusterView& view = facts_.view;
  if (const auto reply = orphan_removal_.take();
      reply && reply->error != wire::Error::ok && view.connected()) {
    back_off_.failed(facts_.step.now());
  }
  if (!view.settled() || !view.lock.exists() || view.lock.stat().ephemeral_owner != view.session().id)
    return false;
  if (stopping_) return false;  // Closing the session drops it.
  if (!orphan_removal_ && back_off_.over(facts_.step)) {
    orphan_removal_ = facts_.step.ask(wire::Multi{
        {wire::Check{view.paths.state, view.state.stat().version}, wire::Delete{view.paths.lock}}});
  }
  return true;
}

std::optional<Failover::Phase> Failover::compete() {
  const ClusterView& view = facts_.view;
  const std::optional<Reason> blocker = claim_policy_.blocker(facts_, *presence_.since());
  const bool stray = facts_.service.may_be_active() && !facts_.cluster_is_new();
  if (stray && facts_.service.demotion_failure()) return std::nullopt;
  if (blocker && blocker->why == Why::other_is_taking_over && view.active() != nullptr) {
    stand_by(*view.active());
    return std::nullopt;
  }
  // While nodes take turns at a fence that fails, each keeps saying so.
  const Breadcrumb* victim = facts_.unfenced();
  const bool in_turn = !blocker || blocker->why == Why::other_is_taking_over ||
                       blocker->why == Why::deferring || blocker->why == Why::awaiting_members;
  const bool blocked = in_turn && facts_.reason.why == Why::cannot_fence && victim != nullptr &&
                       facts_.reason.subject == victim->holder.node;
  const bool resting = is_resting();
  if (blocker && !blocked && !resting) facts_.explain(*blocker);
  if (blocker || resting || stray) return std::nullopt;

  const std::optional<LockRecord>& silent = view.lock.record();
  const Reason claim = view.lock.exists()
                           ? Reason{Why::claiming_silent_lock, silent ? silent->holder.node : "its holder"}
                           : Reason{Why::claiming_free_lock};
  blocked ? facts_.step.announce(claim) : facts_.explain(claim);

  const ClusterState& found = facts_.cluster_state();
  TakeoverPhase takeover(facts_, found.successor == passed_to_ && !found.drained ? passed_to_ : "");
  ClusterStateWriter writer(found, fmt::format("{}.{}", facts_.self.identity.process, ++claims_));
  note_claim(facts_, writer.change());
  takeover.poll_with_claim(writer);
  lock_holder_.emplace(facts_.step, view, LockRecord{facts_.self.identity, facts_.lease_length()},
                       std::move(writer));
  return takeover;
}

// A node that was passed the lock has no more reason to wait: whoever passed it has done the fencing.
bool Failover::is_resting() {
  if (back_off_.over(facts_.step)) at_fault_ = false;
  const ClusterState& state = facts_.cluster_state();
  const bool invited = state.successor == facts_.self.name() && !at_fault_;
  if (invited && std::exchange(invited_by_, state.claim_id) != state.claim_id) back_off_.reset();
  return !back_off_.over(facts_.step);
}

void Failover::stand_by(const Breadcrumb& active) {
  back_off_.reset();
  passed_to_.clear();
  facts_.explain(reconciler_.status_reason(facts_, active));
}

std::optional<Failover::Phase> Failover::advance(TakeoverPhase& phase) {
  if (lock_holder_->ended()) {
    phase.cancel(facts_);
    if (lock_holder_->won()) facts_.explain({.why = Why::lease_lost, .detail = *lock_holder_->ended()});
    // Losing the race changes the view. Any other failure would repeat at once.
    const bool unchanged = facts_.view.settled() && !facts_.view.lock.exists();
    if (!lock_holder_->won() && unchanged) back_off_.failed(facts_.step.now());
    return Standby{};
  }
  if (!lock_holder_->won()) return std::nullopt;
  if (!facts_.cluster_is_new()) reconciler_.advance(facts_, true);

  const std::optional<TakeoverPhase::Outcome> outcome =
      stopping_ ? TakeoverPhase::Outcome{TakeoverPhase::Verdict::give_up, {Why::stopping}}
                : phase.advance(facts_, *lock_holder_);
  if (!outcome) return std::nullopt;
  phase.cancel(facts_);
  switch (outcome->verdict) {
    case TakeoverPhase::Verdict::promote:
    case TakeoverPhase::Verdict::adopt:
      reconciler_.forget();
      return ActivePhase(facts_, *lock_holder_, outcome->verdict == TakeoverPhase::Verdict::adopt);
    case TakeoverPhase::Verdict::pass_on:
      facts_.explain(outcome->reason);
      passed_to_ = outcome->successor;
      lock_holder_->writer().pass_to(passed_to_);
      break;
    case TakeoverPhase::Verdict::give_up:
      back_off_after(outcome->reason);
      break;
  }
  return release();
}

std::optional<Failover::Phase> Failover::advance(ActivePhase& phase) {
  const std::optional<ActivePhase::End> end =
      lock_holder_->ended() ? ActivePhase::End{{.why = Why::lease_lost, .detail = *lock_holder_->ended()}}
                            : phase.advance(facts_, *lock_holder_, stopping_);
  if (!end) {
    if (!phase.serving()) return std::nullopt;
    back_off_.reset();
    failed_promotion_.reset();
    return std::nullopt;
  }
  is_failed_promotion(end->reason.why) ? back_off_after(end->reason) : facts_.explain(end->reason);
  note_departure(*end);
  if (!facts_.service.may_be_active()) {  // It ended before the promotion.
    lock_holder_->writer().mark_demoted(std::nullopt, "", false);
    return lock_holder_->ended() ? Phase(Standby{}) : release();
  }
  return DemotionPhase(facts_, *lock_holder_, *end);
}

std::optional<Failover::Phase> Failover::advance(DemotionPhase& phase) {
  const std::optional<ActionFinished> finished = phase.advance(facts_, *lock_holder_, stopping_);
  if (!finished) return std::nullopt;
  if (!finished->ok) back_off_after({.why = Why::demote_failed, .detail = finished->detail});
  if (lock_holder_->ended()) return Standby{};

  const ActivePhase::End& end = phase.end();
  if (finished->ok) {
    facts_.step.announce({Why::released});
    // What a service tells after a restart, or after another hand has moved it, is not its last as the
    // active.
    const bool intact = end.reason.why != Why::service_restarted && end.reason.why != Why::role_drifted &&
                        end.reason.why != Why::service_stopped;
    lock_holder_->writer().mark_demoted(intact ? finished->observation.position : std::nullopt, end.successor,
                                        end.lossless);
    if (!end.successor.empty() && end.successor != facts_.self.name())
      linger_until_ = facts_.step.now() + facts_.lease_length();
  } else if (!facts_.service.seems_dead()) {
    lock_holder_->writer().mark_stuck();
  }
  return release();
}

std::optional<Failover::Phase> Failover::advance(Releasing& /*phase*/) {
  if (!lock_holder_->ended()) return std::nullopt;
  return Standby{};
}

Failover::Phase Failover::release() {
  lock_holder_->release();
  return Releasing{};
}

void Failover::back_off_after(Reason setback) {
  at_fault_ = is_failed_promotion(setback.why) || setback.why == Why::demote_failed;
  if (is_failed_promotion(setback.why)) {
    failed_promotion_ = setback;
    failed_promotion_at_ = facts_.step.now();
  }
  back_off_.failed(facts_.step.now());
  facts_.step.announce(setback);
  facts_.reason = std::move(setback);
}

// Grants go on through a demotion that we chose, so that it has its hook's full timeout.
void Failover::extend_grant() {
  const bool leading =
      std::holds_alternative<ActivePhase>(phase_) || std::holds_alternative<DemotionPhase>(phase_);
  if (leading && !lock_holder_->ended()) facts_.service.extend(facts_.step, lock_holder_->lease());
}

// The ensemble member in this process stops with it, so a successor is given time to take over first.
void Failover::leave() {
  const bool succeeded = facts_.view.settled() && facts_.view.active() != nullptr && !reconciler_.busy();
  if (facts_.service.demoting() || (!succeeded && !facts_.step.due_or_wake_at(linger_until_))) return;
  facts_.explain(stopping_ ? Reason{Why::stopping} : *presence_.obstacle());
  facts_.step.emit(Exit{stopping_ && !facts_.service.armed()});
  exited_ = true;
}

}  // namespace tanist::controller
