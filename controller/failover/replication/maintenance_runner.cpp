#include "controller/failover/replication/maintenance_runner.h"

#include <fmt/core.h>

#include "controller/failover/replication/erasure.h"

namespace tanist::controller {
namespace {

// One failure may be a slot that the last connection still holds.
constexpr int kMostFailures = 3;

// Why the server must be left alone just now, as a clause.
std::string obstacle_to(const Context& context, const MaintenanceRecord& order) {
  const Role role = context.self.role;
  const Breadcrumb* active = context.view.active();
  if (active == nullptr) return "no node is active";
  if (context.view.open_handover() != nullptr || (role != Role::active && role != Role::standby))
    return "a change of active is under way";
  const Observation& seen = context.service.seen();
  if (seen.role == ServiceRole::stopped && !seen.activity.empty()) return "its service " + seen.activity;
  if (!order.reinit) return "";
  if (active->holder.node == context.self.name()) return "it is the active";
  // The operator's word stands in for the proof that the data here is the cluster's, but not for the rest.
  const std::optional<std::string> doubt = doubt_about_active(context, *active);
  return doubt ? fmt::format("{} may lack data that the cluster has guaranteed: {}", active->holder.node,
                             *doubt)
               : "";
}

}  // namespace

void Maintenance::advance(Context& context, const Follower& follower) {
  const ClusterView& view = context.view;
  const std::optional<MaintenanceRecord>& posted = view.maintenance.record();
  const bool ours = job_ && posted && posted->id == job_->order.id;
  // An order that was withdrawn is dropped, once no action of it is under way.
  if (job_ && view.settled() && !ours && !job_->action) job_.reset();
  if (!job_ && view.settled() && posted && posted->node == context.self.name() && posted->taken_by.empty()) {
    job_ = Job{*posted};
    job_->order.taken_by = context.self.identity.process;
  }
  if (job_) {
    if (job_->stage == Stage::taking && ours && posted->taken_by == job_->order.taken_by) begin(context);
    if (job_->stage == Stage::preparing) await_preparation(context);
    if (job_->stage == Stage::replaying) await_replay(context);
    if (job_->stage == Stage::stopping) await_stop(context, follower);
    if (job_->stage == Stage::returning) await_return(context, follower);
    publish(context);
  }
  const bool stopping = job_ && job_->stage == Stage::stopping;
  // The phase has had its turn, and must now start the server.
  if (std::exchange(context.in_maintenance, stopping) && !stopping)
    context.turn.reached(context.turn.now() + 1ns);
}

void Maintenance::begin(Context& context) {
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(context, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  const Breadcrumb& active = *context.view.active();
  job_->old_instance = context.service.instance();
  job_->position = context.history().position;
  job_->stage = order.reinit ? Stage::stopping : Stage::preparing;
  if (order.reinit) context.turn.announce({.why = Why::reinitializing, .detail = order.by + " asked for it"});
  job_->action = context.turn.run(RunAction{.action = order.reinit ? Action::discard : Action::prepare,
                                            .epoch = active.epoch,
                                            .upstream = Upstream{active.holder.node, active.holder.address}});
}

void Maintenance::await_preparation(Context& context) {
  const std::optional<ActionFinished> prepared = action_deadline_.take(context, job_->action);
  if (!prepared) return;
  const std::string& node = job_->order.node;
  if (!prepared->ok)
    return end(false, fmt::format("{} is left as it is, because {}.", node, prepared->detail));
  const ServerSetup setup = prepared->observation.setup.value_or(ServerSetup{});
  if (job_->order.before_primary && setup.lowers_limits && !setup.raises_limits)
    return end(true, fmt::format("{} waits for the primary, which must lower its limits first.", node));
  job_->stage = Stage::replaying;
  // A standby may lower a limit only once it has replayed the primary's change of it.
  const bool must_replay = setup.lowers_limits && !setup.delayed && context.self.role == Role::standby;
  job_->deadline = context.turn.now() + (must_replay ? context.settings->failover.handover_timeout : 0s);
}

void Maintenance::await_replay(Context& context) {
  const bool replayed = job_->position && has_reached(context.position, job_->position) &&
                        context.service.seen().applied >= job_->position->offset;
  if (!replayed && !context.turn.reached(job_->deadline)) return;
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(context, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  context.turn.announce({.why = Why::restarting_service, .detail = order.by + " asked for it"});
  job_->stage = Stage::stopping;
  job_->action = context.turn.run(RunAction{.action = Action::shut_down, .epoch = context.history().epoch()});
}

void Maintenance::await_stop(Context& context, const Follower& follower) {
  const std::optional<ActionFinished> stopped = action_deadline_.take(context, job_->action);
  if (!stopped) return;
  const MaintenanceRecord& order = job_->order;
  if (!stopped->ok) {
    return end(false, fmt::format("{} was not {}, because {}.", order.node,
                                  order.reinit ? "cloned again" : "restarted", stopped->detail));
  }
  context.record({order.reinit ? Why::reinitializing : Why::restarting_service},
                 {.kind = order.reinit ? "reinit" : "restart",
                  .epoch = context.history().epoch(),
                  .from = order.node,
                  .cause = order.by + " asked for it"});
  job_->stage = Stage::returning;
  job_->failures_before = follower.failures();
  job_->deadline = kNever;
}

void Maintenance::await_return(Context& context, const Follower& follower) {
  const MemberRecord& self = context.self;
  const Observation& seen = context.service.seen();
  const std::string& node = job_->order.node;
  // A delayed standby streams only once it has replayed what it had.
  const bool delayed = seen.setup && seen.setup->delayed && seen.applied;
  const bool in_role =
      self.role == Role::active || ((self.following || delayed) && self.role == Role::standby);
  const bool fresh = !seen.instance.empty() && seen.instance != job_->old_instance;
  if (fresh && in_role && context.service.healthy())
    return end(
        true, fmt::format("{} is {}.", node, job_->order.reinit ? "cloned again, and follows" : "restarted"));

  const bool working =
      !seen.activity.empty() || seen.loading || seen.strain == Strain::busy || self.role == Role::promoting;
  if (working || job_->deadline == kNever)
    job_->deadline =
        context.turn.now() + ActionDeadline::allowance(*context.settings, context.lease_length());
  if (follower.failures() >= job_->failures_before + kMostFailures || context.turn.reached(job_->deadline))
    end(false, fmt::format("{} has not come back. {}", node, sentence(context.reason)));
}

void Maintenance::end(bool done, std::string outcome) {
  job_->stage = Stage::over;
  job_->order.done = done;
  job_->order.outcome = std::move(outcome);
}

void Maintenance::publish(Context& context) {
  if (const auto reply = write_.take())
    reply->error == wire::Error::ok ? write_retry_.reset() : write_retry_.failed(context.turn.now());
  const Watched<MaintenanceRecord>& znode = context.view.maintenance;
  const std::optional<MaintenanceRecord>& posted = znode.record();
  if (write_ || !context.view.settled() || !posted || posted->id != job_->order.id) return;
  if (posted->taken_by == job_->order.taken_by && posted->done == job_->order.done) return;
  if (write_retry_.over(context.turn))
    write_ = context.turn.ask(wire::SetData{znode.path(), encode(job_->order), znode.stat().version});
}

}  // namespace tanist::controller
