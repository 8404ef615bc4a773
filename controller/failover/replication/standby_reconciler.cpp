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
bool must_not_be_active(Context& context, bool registered, Instant began_at) {
  if (context.service.armed()) return true;
  const ClusterView& view = context.view;
  // A server that may be on another host may be another node's, which only the ensemble can tell.
  const bool ours = !context.traits().acts_remotely || context.service.seen().local || view.settled();
  if (context.self.memory) return ours || context.turn.reached(began_at + context.lease_length());
  const bool locked_by_other = view.lock.exists() && view.lock.stat().ephemeral_owner != view.session().id;
  return registered && view.settled() && (!context.cluster_is_new() || locked_by_other);
}

Cloning plan_cloning(const Context& context, const Breadcrumb& active) {
  Cloning cloning;
  for (const MemberRecord* other : context.others()) {
    if (other->name() == active.holder.node && other->setup) cloning.wal_dir = other->setup->wal_dir;
    const NodeNote* note = context.history().note_on(other->name());
    const bool sound =
        other->following && other->willing && other->priority > 0 && note != nullptr && !note->lagging;
    if (!sound || !context.traits().clones_from_standby) continue;
    cloning.standby = other->name();
    cloning.standby_address = other->identity.address;
  }
  return cloning;
}

}  // namespace

void Follower::advance(Context& context, bool registered) {
  if (!began_at_) began_at_ = context.turn.now();
  collect(context);
  saver_.collect(context);
  notice_restart(context);
  if (!context.view.connected()) first_version_.reset();
  if (!first_version_ && context.view.settled()) first_version_ = context.view.term.stat().version;
  refusal_ = context.service_doubt;
  if (refusal_) return;
  const LocalService& service = context.service;
  if (service.may_be_active()) {
    // A service that gives no sign of life may be starting, and a failed demotion would kill it.
    const bool alive = service.armed() || service.seen().role != ServiceRole::unknown || service.healthy();
    const bool resting = kind_ == Action::demote && (action_ || !retry_.over(context.turn));
    if (alive && !resting && must_not_be_active(context, registered, *began_at_))
      start(context, Action::demote, nullptr);
    return;
  }
  const bool pledged = context.turn.now() < context.pledged_until();
  // After a restart, the name may be held for a while by the session of the run before.
  const bool unheard = !context.view.connected() || (!registered && service.seen().replicating == false);
  if (unheard && !pledged) return watch_upstream_alone(context);
  if (!pledged && (!registered || !context.view.settled())) return;

  // Others take its word that it has demoted only once it remembers its promotion, which a crash can undo.
  const Term& term = context.view.history();
  const bool forgotten =
      term.last && (!context.self.memory || context.self.memory->last.epoch < term.epoch());
  if (forgotten && same_installation(term.last->holder, context.self.identity) && !context.self.apart)
    context.remember(term);

  const Breadcrumb* active = context.active();
  if (active != nullptr && active->holder.node == context.self.name()) active = nullptr;
  leaderless_since_ =
      active != nullptr ? std::optional<Instant>() : leaderless_since_.value_or(context.turn.now());
  const Observation& seen = service.seen();
  const bool stopped = seen.role == ServiceRole::stopped;
  // What cannot be read cannot be judged.
  const bool unread =
      stopped || seen.loading || (context.settings->preset && seen.role == ServiceRole::unknown);
  if (unread && !context.traits().runs_server) return;

  if (context.in_maintenance) return;
  if (!seen.stranded.empty()) {
    if (!action_ && (kind_ != Action::shut_down || retry_.over(context.turn)))
      start(context, Action::shut_down, nullptr);
    return;
  }
  if (active != nullptr) return follow(context, *active);
  if (context.may_resume_in_place()) return;
  if (stopped ? seen.activity.empty() && seen.has_data.value_or(true)
              : seen.upstream && context.self.memory) {
    // Otherwise an old active that came back empty would have its replicas copy that. A stopped server is
    // started, but a successor's promotion gets the machine's first moments.
    const std::optional<Breadcrumb>& last = context.history().last;
    const bool urgent = context.traits().acts_remotely && last && doubt_about_active(context, *last);
    if (context.turn.reached(*leaderless_since_ +
                             (urgent ? kUrgentDetachDelay : context.lease_length() / 10)))
      detach(context);
  }
}

void Follower::forget() {
  Follower fresh;
  fresh.saver_ = std::move(saver_);
  fresh.began_at_ = began_at_;
  fresh.failures_ = failures_;
  fresh.first_version_ = first_version_;
  *this = std::move(fresh);
}

void Follower::follow(Context& context, const Breadcrumb& active) {
  const Observation& seen = context.service.seen();
  const bool linked = follows(context, active);
  const bool apart = doubt_about_data(context).has_value();
  if (linked && !apart) {
    stood_apart_ = false;
    return context.remember(context.view.history());
  }

  const bool probed = context.traits().acts_remotely;
  const AddressProbes::Result* probe = probed ? context.probes.watch(context.turn, active.holder.address,
                                                                     active.instance, kUpstreamProbeInterval)
                                              : nullptr;
  const Erasure erasure = judge_erasure(context, active, probe != nullptr ? &probe->sighting : nullptr);
  refusal_ = erasure.refusal;
  if (refusal_) {
    // A link that is down would come up by itself, and copy whatever it then finds. But an upstream that
    // appears once the node has stood apart is an operator's choice.
    stood_apart_ = apart && (stood_apart_ || !seen.upstream);
    const bool dangling = seen.upstream && seen.replicating == false && !stood_apart_;
    // A stopped server has to run before it can show where its data came from.
    const bool unread = apart && seen.role == ServiceRole::stopped && seen.activity.empty();
    if (dangling || unread) detach(context);
    return;
  }
  if (action_ || (probed && probe == nullptr)) return;
  // Also when it is pointed at the active already, since that may have been promoted with less than before.
  if (!(stood_apart_ && seen.upstream) && !saver_.may_erase(context, erasure.saving)) {
    refusal_ = saver_.obstacle(active.holder.node);
    stood_apart_ = refusal_->why == Why::cannot_save && !seen.upstream;
    if (seen.upstream) detach(context);
    return;
  }
  if (told_to_follow(context, active)) return;
  // Only fresh news shows that the active is still at its address.
  if (probed ? context.turn.now() > probe->answered_at + 2 * kUpstreamProbeInterval : !sees_renewals(context))
    return;
  const bool repeat = kind_ == Action::follow && epoch_ == active.epoch;
  if (!repeat || (seen.activity.empty() && retry_.over(context.turn)))
    start(context, Action::follow, &active);
}

// With no ensemble to say who is active, a lost upstream may come back as a stranger.
void Follower::watch_upstream_alone(Context& context) {
  const std::optional<Endpoint>& upstream = context.service.seen().upstream;
  if (!context.traits().acts_remotely || !upstream || !context.self.memory) return;
  Breadcrumb expected = context.self.memory->last;
  if (std::exchange(expected.holder.address, *upstream) != *upstream) expected.instance.clear();
  const auto* probe =
      context.probes.watch(context.turn, *upstream, expected.instance, kUpstreamProbeInterval);
  if (probe != nullptr && mismatch(probe->sighting, expected)) detach(context);
}

bool Follower::sees_renewals(const Context& context) const {
  const Watched<Term>& term = context.view.term;
  const Instant renewed_at =
      first_version_ && term.stat().version != first_version_ ? term.seen_at() : Instant::min();
  return context.turn.now() < std::max(renewed_at, context.pledge.at) + context.lease_length() / 2;
}

void Follower::detach(Context& context) {
  if (!action_ && (kind_ != Action::detach || retry_.over(context.turn)))
    start(context, Action::detach, nullptr);
}

void Follower::start(Context& context, Action action, const Breadcrumb* active) {
  const Epoch epoch = active != nullptr ? active->epoch : context.history().epoch();
  if (action != kind_ || epoch != epoch_) retry_.reset();
  kind_ = action;
  epoch_ = epoch;
  followed_ = false;
  if (action == Action::demote) {
    context.explain({Why::demoting_stray});
    action_ = context.service.demote(context.turn, epoch);
  } else if (active != nullptr) {
    leader_ = active->holder;
    context.turn.announce({Why::repointing, active->holder.node});
    const Upstream upstream{active->holder.node, active->holder.address};
    action_ = context.turn.run(RunAction{
        .action = action, .epoch = epoch, .upstream = upstream, .cloning = plan_cloning(context, *active)});
  } else if (action == Action::shut_down) {
    context.turn.announce({.why = Why::restarting_service, .detail = context.service.seen().stranded});
    action_ = context.turn.run(RunAction{.action = action, .epoch = epoch});
  } else {
    const bool stopped = context.service.seen().role == ServiceRole::stopped;
    context.turn.announce({stopped ? Why::starting_service : Why::detaching});
    action_ = context.turn.run(RunAction{.action = action, .epoch = epoch});
  }
}

void Follower::collect(Context& context) {
  const std::optional<ActionFinished> finished = action_.take();
  if (!finished) return;
  followed_ = finished->ok && kind_ == Action::follow;
  if (finished->ok) retry_.reset();
  // Also after a success, so that an action which does not take is not repeated at full speed.
  if (!finished->ok || kind_ != Action::demote) retry_.failed(context.turn.now());
  if (finished->ok) return;
  ++failures_;
  // A preset that saves within its follow.
  const std::optional<SavedData>& saved = finished->observation.saved;
  if (kind_ == Action::follow && saved && saved->outcome == SavedData::Outcome::failed &&
      finished->detail.ends_with(saved->cause)) {
    return context.explain({Why::cannot_save, leader_.node, saved->cause});
  }
  const char* task = kind_ == Action::demote                               ? "demote the service"
                     : kind_ == Action::follow                             ? "follow the active"
                     : kind_ == Action::shut_down                          ? "restart the service"
                     : context.service.seen().role == ServiceRole::stopped ? "start the service"
                                                                           : "detach the service";
  context.explain({Why::action_failed, task, finished->detail});
}

// A service that cannot tell whom it follows is told again each time that it comes back.
void Follower::notice_restart(const Context& context) {
  const bool well = !context.service.ailment();
  if (std::exchange(well_, well) && !well && !action_) followed_ = false;
}

bool Follower::told_to_follow(const Context& context, const Breadcrumb& active) const {
  const Observation& seen = context.service.seen();
  if (seen.replicating && !context.settings->hooks.follow) return seen.upstream == active.holder.address;
  // After a wipe, an epoch that no node in reach remembered may be used again.
  return followed_ && epoch_ == active.epoch && leader_ == active.holder;
}

bool Follower::follows(const Context& context, const Breadcrumb& active) const {
  return !context.service.may_be_active() && told_to_follow(context, active) &&
         context.service.seen().replicating.value_or(true);
}

Reason Follower::standing(const Context& context, const Breadcrumb& active) const {
  if (refusal_) return *refusal_;
  if (follows(context, active)) return {Why::following, active.holder.node};
  const std::string& activity = context.service.seen().activity;
  if (!activity.empty()) return {Why::rejoining, active.holder.node, activity};
  if (context.reason.why == Why::action_failed ||
      (context.reason.why == Why::cannot_save && !context.traits().saves_data))
    return context.reason;
  if (context.service.seen().role == ServiceRole::stopped)
    return {Why::unfit, context.service.ailment().value_or("")};
  const std::string& error = context.service.seen().link_error;
  return {Why::not_yet_following, active.holder.node, error.empty() ? "" : ": " + error};
}

void PollAnswerer::advance(Context& context) {
  const std::optional<Poll>& poll = context.view.history().poll;
  if (!poll || !context.view.lock.exists() || context.service.may_be_active()) return;
  if (poll->id != poll_) {
    poll_ = poll->id;
    looks_ = 0;
    look_ = context.service.look(context.turn);
  } else if (look_.take()) {
    context.self.answered = poll_;
    next_look_ = context.turn.now() + kPollPauses.pause(++looks_);
  }
  if (look_ || has_reached(context.service.seen().position, poll->target)) return;
  if (context.turn.reached(next_look_)) look_ = context.service.look(context.turn);
}

}  // namespace tanist::controller
