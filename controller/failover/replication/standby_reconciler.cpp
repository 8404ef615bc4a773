#include "controller/failover/replication/standby_reconciler.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// While a link is down, the server at its other end may be replaced at any moment.
constexpr Duration kUpstreamProbeInterval = 250ms;
// More than a successor takes to be promoted, and less than systemd waits to restart a server.
constexpr Duration kUrgentDetachDelay = 50ms;

// A primary in a cluster with no history is there to be adopted.
bool must_not_be_active(const Facts& facts, Step& step, bool registered, Instant began_at) {
  if (facts.service.armed()) return true;
  const ClusterView& view = facts.view;
  // A server that may be on another host may be another node's, which only the ensemble can tell.
  const bool ours = !facts.capabilities().acts_remotely || facts.service.seen().local || view.settled();
  if (facts.self.persisted) return ours || step.due_or_wake_at(began_at + facts.lease_length());
  const bool locked_by_other = view.lock.exists() && !view.owns(view.lock);
  return registered && view.settled() && (!facts.cluster_is_new() || locked_by_other);
}

Cloning plan_cloning(const Facts& facts, const Breadcrumb& active) {
  Cloning cloning;
  for (const NodeRecord* other : facts.others()) {
    if (other->name() == active.holder.node && other->setup) cloning.wal_dir = other->setup->wal_dir;
    const NodeNote* note = facts.cluster_state().note_on(other->name());
    const bool sound =
        other->following && other->can_promote && other->priority > 0 && note != nullptr && !note->lagging;
    if (!sound || !facts.capabilities().clones_from_standby) continue;
    cloning.standby = other->name();
    cloning.standby_address = other->identity.address;
  }
  return cloning;
}

}  // namespace

void StandbyReconciler::advance(bool registered) {
  if (!began_at_) began_at_ = step_.now();
  collect();
  saver_.collect();
  notice_restart();
  if (!facts_.view.connected()) first_version_.reset();
  if (!first_version_ && facts_.view.settled()) first_version_ = facts_.view.state.version();
  refusal_ = facts_.service_doubt;
  if (refusal_) return;
  const LocalService& service = facts_.service;
  // With no role to go by, a new guard cannot tell that a resource which runs is a stray.
  const bool strays = service.holds_resources() && !facts_.settings->preset && !facts_.settings->hooks.role &&
                      service.seen().role == ServiceRole::unknown &&
                      !facts_.settings->resources_are_the_service();
  if (service.may_be_active() || strays) {
    // A service that gives no sign of life may be starting, and a failed demotion would kill it.
    const bool alive = service.armed() || service.seen().role != ServiceRole::unknown || service.shows_life();
    const bool resting = kind_ == Action::demote && (action_ || !retry_.over_or_wake(step_));
    if (alive && !resting && must_not_be_active(facts_, step_, registered, *began_at_))
      start(Action::demote, nullptr);
    return;
  }
  const bool pledged = step_.now() < facts_.pledged_until();
  // After a restart, the name may be held for a while by the session of the run before.
  const bool unheard = !facts_.view.connected() || (!registered && service.seen().replicating == false);
  if (unheard && !pledged) return watch_upstream_alone();
  if (!pledged && (!registered || !facts_.view.settled())) return;

  // Others take its word that it has demoted only once it remembers its promotion, which a crash can undo.
  const ClusterState& state = facts_.view.cluster_state();
  const bool forgotten =
      state.last && (!facts_.self.persisted || facts_.self.persisted->last.epoch < state.epoch());
  if (forgotten && same_installation(state.last->holder, facts_.self.identity) && !facts_.self.apart)
    state_file_.remember(state);

  const Breadcrumb* active = facts_.active();
  if (active != nullptr && active->holder.node == facts_.self.name()) active = nullptr;
  leaderless_since_ = active != nullptr ? std::optional<Instant>() : leaderless_since_.value_or(step_.now());
  const Observation& seen = service.seen();
  const bool stopped = seen.role == ServiceRole::stopped;
  // What cannot be read cannot be judged.
  const bool unread =
      stopped || seen.loading || (facts_.settings->preset && seen.role == ServiceRole::unknown);
  if (unread && !facts_.capabilities().starts_server) return;

  if (facts_.in_maintenance) return;
  if (!seen.stranded.empty()) {
    if (!action_ && (kind_ != Action::shut_down || retry_.over_or_wake(step_)))
      start(Action::shut_down, nullptr);
    return;
  }
  if (active != nullptr) return follow(*active);
  if (facts_.may_resume_in_place()) return;
  if (stopped ? seen.activity.empty() && seen.has_data.value_or(true)
              : seen.upstream && facts_.self.persisted) {
    // Otherwise an old active that came back empty would have its replicas copy that. A stopped server is
    // started, but a successor's promotion gets the machine's first moments.
    const std::optional<Breadcrumb>& last = facts_.cluster_state().last;
    const bool urgent = facts_.capabilities().acts_remotely && last && doubt_about_active(facts_, *last);
    if (step_.due_or_wake_at(*leaderless_since_ + (urgent ? kUrgentDetachDelay : facts_.lease_length() / 10)))
      detach();
  }
}

void StandbyReconciler::forget() {
  action_ = {};
  kind_ = {};
  epoch_ = {};
  leader_ = {};
  followed_ = well_ = stood_apart_ = false;
  retry_.reset();
  leaderless_since_.reset();
  refusal_.reset();
}

void StandbyReconciler::follow(const Breadcrumb& active) {
  const Observation& seen = facts_.service.seen();
  const bool linked = follows(active);
  const bool apart = doubt_about_data(facts_).has_value();
  if (linked && !apart) {
    stood_apart_ = false;
    return state_file_.remember(facts_.view.cluster_state());
  }

  const bool probed = facts_.capabilities().acts_remotely;
  const AddressProbes::Result* probe =
      probed ? probes_.watch(step_, active.holder.address, active.instance, kUpstreamProbeInterval) : nullptr;
  const Erasure erasure = judge_erasure(facts_, active, probe != nullptr ? &probe->sighting : nullptr);
  refusal_ = erasure.refusal;
  if (refusal_) {
    // A link that is down would come up by itself, and copy whatever it then finds. But an upstream that
    // appears once the node has stood apart is an operator's choice.
    stood_apart_ = apart && (stood_apart_ || !seen.upstream);
    const bool dangling = seen.upstream && seen.replicating == false && !stood_apart_;
    // A stopped server has to run before it can show where its data came from.
    const bool unread = apart && seen.role == ServiceRole::stopped && seen.activity.empty();
    if (dangling || unread) detach();
    return;
  }
  if (action_ || (probed && probe == nullptr)) return;
  // Also when it is pointed at the active already, since that may have been promoted with less than before.
  if (!(stood_apart_ && seen.upstream) && !saver_.may_erase(erasure.saving)) {
    refusal_ = saver_.obstacle(active.holder.node);
    stood_apart_ = refusal_->why == Why::cannot_save && !seen.upstream;
    if (seen.upstream) detach();
    return;
  }
  if (told_to_follow(active)) return;
  // Only fresh news shows that the active is still at its address.
  if (probed ? step_.now() > probe->answered_at + 2 * kUpstreamProbeInterval : !sees_renewals()) return;
  const bool repeat = kind_ == Action::follow && epoch_ == active.epoch;
  if (!repeat || (seen.activity.empty() && retry_.over_or_wake(step_))) start(Action::follow, &active);
}

// With no ensemble to say who is active, a lost upstream may come back as a stranger.
void StandbyReconciler::watch_upstream_alone() {
  const std::optional<Endpoint>& upstream = facts_.service.seen().upstream;
  if (!facts_.capabilities().acts_remotely || !upstream || !facts_.self.persisted) return;
  Breadcrumb expected = facts_.self.persisted->last;
  if (std::exchange(expected.holder.address, *upstream) != *upstream) expected.instance.clear();
  const auto* probe = probes_.watch(step_, *upstream, expected.instance, kUpstreamProbeInterval);
  if (probe != nullptr && mismatch(probe->sighting, expected)) detach();
}

bool StandbyReconciler::sees_renewals() const {
  const Watched<ClusterState>& state = facts_.view.state;
  const Instant renewed_at =
      first_version_ && state.version() != first_version_ ? state.seen_at() : Instant::min();
  return step_.now() < std::max(renewed_at, facts_.pledge.at) + facts_.lease_length() / 2;
}

void StandbyReconciler::detach() {
  if (!action_ && (kind_ != Action::detach || retry_.over_or_wake(step_))) start(Action::detach, nullptr);
}

void StandbyReconciler::start(Action action, const Breadcrumb* active) {
  const Epoch epoch = active != nullptr ? active->epoch : facts_.cluster_state().epoch();
  if (action != kind_ || epoch != epoch_) retry_.reset();
  kind_ = action;
  epoch_ = epoch;
  followed_ = false;
  if (action == Action::demote) {
    reporter_.explain({Why::demoting_stray});
    action_ = service_.demote(step_, epoch);
  } else if (active != nullptr) {
    leader_ = active->holder;
    step_.announce({Why::repointing, active->holder.node});
    const Upstream upstream{active->holder.node, active->holder.address};
    action_ = step_.run(RunAction{
        .action = action, .epoch = epoch, .upstream = upstream, .cloning = plan_cloning(facts_, *active)});
  } else if (action == Action::shut_down) {
    step_.announce({.why = Why::restarting_service, .detail = facts_.service.seen().stranded});
    action_ = step_.run(RunAction{.action = action, .epoch = epoch});
  } else {
    const bool stopped = facts_.service.seen().role == ServiceRole::stopped;
    step_.announce({stopped ? Why::starting_service : Why::detaching});
    action_ = step_.run(RunAction{.action = action, .epoch = epoch});
  }
}

void StandbyReconciler::collect() {
  const std::optional<ActionFinished> finished = action_.take();
  if (!finished) return;
  followed_ = finished->ok && kind_ == Action::follow;
  if (finished->ok) retry_.reset();
  // Also after a success, so that an action which does not take is not repeated at full speed.
  if (!finished->ok || kind_ != Action::demote) retry_.failed(step_.now());
  if (finished->ok) return;
  ++failures_;
  // A preset that saves within its follow.
  const std::optional<SavedData>& saved = finished->observation.saved;
  if (kind_ == Action::follow && saved && saved->outcome == SavedData::Outcome::failed &&
      finished->detail.ends_with(saved->cause)) {
    return reporter_.explain({Why::cannot_save, leader_.node, saved->cause});
  }
  const char* task = kind_ == Action::demote                              ? "demote the service"
                     : kind_ == Action::follow                            ? "follow the active"
                     : kind_ == Action::shut_down                         ? "restart the service"
                     : facts_.service.seen().role == ServiceRole::stopped ? "start the service"
                                                                          : "detach the service";
  reporter_.explain({Why::action_failed, task, finished->detail});
}

// A service that cannot tell whom it follows is told again each time that it comes back.
void StandbyReconciler::notice_restart() {
  const bool well = !facts_.service.why_not_serving();
  if (std::exchange(well_, well) && !well && !action_) followed_ = false;
}

bool StandbyReconciler::told_to_follow(const Breadcrumb& active) const {
  const Observation& seen = facts_.service.seen();
  if (seen.replicating && !facts_.settings->hooks.follow) return seen.upstream == active.holder.address;
  // After a wipe, an epoch that no node in reach remembered may be used again.
  return followed_ && epoch_ == active.epoch && leader_ == active.holder;
}

bool StandbyReconciler::follows(const Breadcrumb& active) const {
  return !facts_.service.may_be_active() && told_to_follow(active) &&
         facts_.service.seen().replicating.value_or(true);
}

Reason StandbyReconciler::status_reason(const Breadcrumb& active) const {
  if (refusal_) return *refusal_;
  if (follows(active)) return {Why::following, active.holder.node};
  const std::string& activity = facts_.service.seen().activity;
  if (!activity.empty()) return {Why::rejoining, active.holder.node, activity};
  if (reporter_.reason().why == Why::action_failed ||
      (reporter_.reason().why == Why::cannot_save && !facts_.capabilities().saves_data))
    return reporter_.reason();
  if (facts_.service.seen().role == ServiceRole::stopped)
    return {Why::unfit, facts_.service.why_not_serving().value_or("")};
  const std::string& error = facts_.service.seen().link_error;
  return {Why::not_yet_following, active.holder.node, error.empty() ? "" : ": " + error};
}

}  // namespace tanist::controller
