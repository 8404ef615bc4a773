#include "controller/failover/replication/standby_reconciler.h"

#include <algorithm>

namespace tanist::controller {
namespace {

constexpr coordination::RetryPolicy kPollPauses{.first_pause = 1ms, .longest_pause = 50ms};

// While a link is down, the server at its other end may be replaced at any moment.
constexpr Duration kUpstreamProbeInterval = 250ms;
// More than a successor takes to be promoted, and less than systemd waits to restart a server.
constexpr Duration kUrgentDetachDelay = 50ms;

// A primary in a cluster with no history is there to be adopted.
bool must_not_be_active(Facts& facts, bool registered, Instant began_at) {
  if (facts.service.armed()) return true;
  const ClusterView& view = facts.view;
  // A server that may be on another host may be another node's, which only the ensemble can tell.
  const bool ours = !facts.traits().acts_remotely || facts.service.seen().local || view.settled();
  if (facts.self.persisted) return ours || facts.step.due_or_wake_at(began_at + facts.lease_length());
  const bool locked_by_other = view.lock.exists() && view.lock.stat().ephemeral_owner != view.session().id;
  return registered && view.settled() && (!facts.cluster_is_new() || locked_by_other);
}

Cloning plan_cloning(const Facts& facts, const Breadcrumb& active) {
  Cloning cloning;
  for (const NodeRecord* other : facts.others()) {
    if (other->name() == active.holder.node && other->setup) cloning.wal_dir = other->setup->wal_dir;
    const NodeNote* note = facts.cluster_state().note_on(other->name());
    const bool sound =
        other->following && other->can_promote && other->priority > 0 && note != nullptr && !note->lagging;
    if (!sound || !facts.traits().clones_from_standby) continue;
    cloning.standby = other->name();
    cloning.standby_address = other->identity.address;
  }
  return cloning;
}

}  // namespace

void StandbyReconciler::advance(Facts& facts, bool registered) {
  if (!began_at_) began_at_ = facts.step.now();
  collect(facts);
  saver_.collect(facts);
  notice_restart(facts);
  if (!facts.view.connected()) first_version_.reset();
  if (!first_version_ && facts.view.settled()) first_version_ = facts.view.state.stat().version;
  refusal_ = facts.service_doubt;
  if (refusal_) return;
  const LocalService& service = facts.service;
  if (service.may_be_active()) {
    // A service that gives no sign of life may be starting, and a failed demotion would kill it.
    const bool alive = service.armed() || service.seen().role != ServiceRole::unknown || service.healthy();
    const bool resting = kind_ == Action::demote && (action_ || !retry_.over(facts.step));
    if (alive && !resting && must_not_be_active(facts, registered, *began_at_))
      start(facts, Action::demote, nullptr);
    return;
  }
  const bool pledged = facts.step.now() < facts.pledged_until();
  // After a restart, the name may be held for a while by the session of the run before.
  const bool unheard = !facts.view.connected() || (!registered && service.seen().replicating == false);
  if (unheard && !pledged) return watch_upstream_alone(facts);
  if (!pledged && (!registered || !facts.view.settled())) return;

  // Others take its word that it has demoted only once it remembers its promotion, which a crash can undo.
  const ClusterState& state = facts.view.cluster_state();
  const bool forgotten =
      state.last && (!facts.self.persisted || facts.self.persisted->last.epoch < state.epoch());
  if (forgotten && same_installation(state.last->holder, facts.self.identity) && !facts.self.apart)
    facts.remember(state);

  const Breadcrumb* active = facts.active();
  if (active != nullptr && active->holder.node == facts.self.name()) active = nullptr;
  leaderless_since_ =
      active != nullptr ? std::optional<Instant>() : leaderless_since_.value_or(facts.step.now());
  const Observation& seen = service.seen();
  const bool stopped = seen.role == ServiceRole::stopped;
  // What cannot be read cannot be judged.
  const bool unread =
      stopped || seen.loading || (facts.settings->preset && seen.role == ServiceRole::unknown);
  if (unread && !facts.traits().runs_server) return;

  if (facts.in_maintenance) return;
  if (!seen.stranded.empty()) {
    if (!action_ && (kind_ != Action::shut_down || retry_.over(facts.step)))
      start(facts, Action::shut_down, nullptr);
    return;
  }
  if (active != nullptr) return follow(facts, *active);
  if (facts.may_resume_in_place()) return;
  if (stopped ? seen.activity.empty() && seen.has_data.value_or(true)
              : seen.upstream && facts.self.persisted) {
    // Otherwise an old active that came back empty would have its replicas copy that. A stopped server is
    // started, but a successor's promotion gets the machine's first moments.
    const std::optional<Breadcrumb>& last = facts.cluster_state().last;
    const bool urgent = facts.traits().acts_remotely && last && doubt_about_active(facts, *last);
    if (facts.step.due_or_wake_at(*leaderless_since_ +
                                  (urgent ? kUrgentDetachDelay : facts.lease_length() / 10)))
      detach(facts);
  }
}

void StandbyReconciler::forget() {
  StandbyReconciler fresh;
  fresh.saver_ = std::move(saver_);
  fresh.began_at_ = began_at_;
  fresh.failures_ = failures_;
  fresh.first_version_ = first_version_;
  *this = std::move(fresh);
}

void StandbyReconciler::follow(Facts& facts, const Breadcrumb& active) {
  const Observation& seen = facts.service.seen();
  const bool linked = follows(facts, active);
  const bool apart = doubt_about_data(facts).has_value();
  if (linked && !apart) {
    stood_apart_ = false;
    return facts.remember(facts.view.cluster_state());
  }

  const bool probed = facts.traits().acts_remotely;
  const AddressProbes::Result* probe =
      probed ? facts.probes.watch(facts.step, active.holder.address, active.instance, kUpstreamProbeInterval)
             : nullptr;
  const Erasure erasure = judge_erasure(facts, active, probe != nullptr ? &probe->sighting : nullptr);
  refusal_ = erasure.refusal;
  if (refusal_) {
    // A link that is down would come up by itself, and copy whatever it then finds. But an upstream that
    // appears once the node has stood apart is an operator's choice.
    stood_apart_ = apart && (stood_apart_ || !seen.upstream);
    const bool dangling = seen.upstream && seen.replicating == false && !stood_apart_;
    // A stopped server has to run before it can show where its data came from.
    const bool unread = apart && seen.role == ServiceRole::stopped && seen.activity.empty();
    if (dangling || unread) detach(facts);
    return;
  }
  if (action_ || (probed && probe == nullptr)) return;
  // Also when it is pointed at the active already, since that may have been promoted with less than before.
  if (!(stood_apart_ && seen.upstream) && !saver_.may_erase(facts, erasure.saving)) {
    refusal_ = saver_.obstacle(active.holder.node);
    stood_apart_ = refusal_->why == Why::cannot_save && !seen.upstream;
    if (seen.upstream) detach(facts);
    return;
  }
  if (told_to_follow(facts, active)) return;
  // Only fresh news shows that the active is still at its address.
  if (probed ? facts.step.now() > probe->answered_at + 2 * kUpstreamProbeInterval : !sees_renewals(facts))
    return;
  const bool repeat = kind_ == Action::follow && epoch_ == active.epoch;
  if (!repeat || (seen.activity.empty() && retry_.over(facts.step))) start(facts, Action::follow, &active);
}

// With no ensemble to say who is active, a lost upstream may come back as a stranger.
void StandbyReconciler::watch_upstream_alone(Facts& facts) {
  const std::optional<Endpoint>& upstream = facts.service.seen().upstream;
  if (!facts.traits().acts_remotely || !upstream || !facts.self.persisted) return;
  Breadcrumb expected = facts.self.persisted->last;
  if (std::exchange(expected.holder.address, *upstream) != *upstream) expected.instance.clear();
  const auto* probe = facts.probes.watch(facts.step, *upstream, expected.instance, kUpstreamProbeInterval);
  if (probe != nullptr && mismatch(probe->sighting, expected)) detach(facts);
}

bool StandbyReconciler::sees_renewals(const Facts& facts) const {
  const Watched<ClusterState>& state = facts.view.state;
  const Instant renewed_at =
      first_version_ && state.stat().version != first_version_ ? state.seen_at() : Instant::min();
  return facts.step.now() < std::max(renewed_at, facts.pledge.at) + facts.lease_length() / 2;
}

void StandbyReconciler::detach(Facts& facts) {
  if (!action_ && (kind_ != Action::detach || retry_.over(facts.step))) start(facts, Action::detach, nullptr);
}

void StandbyReconciler::start(Facts& facts, Action action, const Breadcrumb* active) {
  const Epoch epoch = active != nullptr ? active->epoch : facts.cluster_state().epoch();
  if (action != kind_ || epoch != epoch_) retry_.reset();
  kind_ = action;
  epoch_ = epoch;
  followed_ = false;
  if (action == Action::demote) {
    facts.explain({Why::demoting_stray});
    action_ = facts.service.demote(facts.step, epoch);
  } else if (active != nullptr) {
    leader_ = active->holder;
    facts.step.announce({Why::repointing, active->holder.node});
    const Upstream upstream{active->holder.node, active->holder.address};
    action_ = facts.step.run(RunAction{
        .action = action, .epoch = epoch, .upstream = upstream, .cloning = plan_cloning(facts, *active)});
  } else if (action == Action::shut_down) {
    facts.step.announce({.why = Why::restarting_service, .detail = facts.service.seen().stranded});
    action_ = facts.step.run(RunAction{.action = action, .epoch = epoch});
  } else {
    const bool stopped = facts.service.seen().role == ServiceRole::stopped;
    facts.step.announce({stopped ? Why::starting_service : Why::detaching});
    action_ = facts.step.run(RunAction{.action = action, .epoch = epoch});
  }
}

void StandbyReconciler::collect(Facts& facts) {
  const std::optional<ActionFinished> finished = action_.take();
  if (!finished) return;
  followed_ = finished->ok && kind_ == Action::follow;
  if (finished->ok) retry_.reset();
  // Also after a success, so that an action which does not take is not repeated at full speed.
  if (!finished->ok || kind_ != Action::demote) retry_.failed(facts.step.now());
  if (finished->ok) return;
  ++failures_;
  // A preset that saves within its follow.
  const std::optional<SavedData>& saved = finished->observation.saved;
  if (kind_ == Action::follow && saved && saved->outcome == SavedData::Outcome::failed &&
      finished->detail.ends_with(saved->cause)) {
    return facts.explain({Why::cannot_save, leader_.node, saved->cause});
  }
  const char* task = kind_ == Action::demote                             ? "demote the service"
                     : kind_ == Action::follow                           ? "follow the active"
                     : kind_ == Action::shut_down                        ? "restart the service"
                     : facts.service.seen().role == ServiceRole::stopped ? "start the service"
                                                                         : "detach the service";
  facts.explain({Why::action_failed, task, finished->detail});
}

// A service that cannot tell whom it follows is told again each time that it comes back.
void StandbyReconciler::notice_restart(const Facts& facts) {
  const bool well = !facts.service.why_not_serving();
  if (std::exchange(well_, well) && !well && !action_) followed_ = false;
}

bool StandbyReconciler::told_to_follow(const Facts& facts, const Breadcrumb& active) const {
  const Observation& seen = facts.service.seen();
  if (seen.replicating && !facts.settings->hooks.follow) return seen.upstream == active.holder.address;
  // After a wipe, an epoch that no node in reach remembered may be used again.
  return followed_ && epoch_ == active.epoch && leader_ == active.holder;
}

bool StandbyReconciler::follows(const Facts& facts, const Breadcrumb& active) const {
  return !facts.service.may_be_active() && told_to_follow(facts, active) &&
         facts.service.seen().replicating.value_or(true);
}

Reason StandbyReconciler::status_reason(const Facts& facts, const Breadcrumb& active) const {
  if (refusal_) return *refusal_;
  if (follows(facts, active)) return {Why::following, active.holder.node};
  const std::string& activity = facts.service.seen().activity;
  if (!activity.empty()) return {Why::rejoining, active.holder.node, activity};
  if (facts.reason.why == Why::action_failed ||
      (facts.reason.why == Why::cannot_save && !facts.traits().saves_data))
    return facts.reason;
  if (facts.service.seen().role == ServiceRole::stopped)
    return {Why::unfit, facts.service.why_not_serving().value_or("")};
  const std::string& error = facts.service.seen().link_error;
  return {Why::not_yet_following, active.holder.node, error.empty() ? "" : ": " + error};
}

void PollAnswerer::advance(Facts& facts) {
  const std::optional<Poll>& poll = facts.view.cluster_state().poll;
  if (!poll || !facts.view.lock.exists() || facts.service.may_be_active()) return;
  if (poll->id != poll_) {
    poll_ = poll->id;
    looks_ = 0;
    look_ = facts.service.look(facts.step);
  } else if (look_.take()) {
    facts.self.answered = poll_;
    next_look_ = facts.step.now() + kPollPauses.pause(++looks_);
  }
  if (look_ || has_reached(facts.service.seen().position, poll->target)) return;
  if (facts.step.due_or_wake_at(next_look_)) look_ = facts.service.look(facts.step);
}

}  // namespace tanist::controller
