#include "controller/failover/replication/maintenance_runner.h"

#include <fmt/core.h>

#include "controller/failover/replication/erasure.h"

namespace tanist::controller {
namespace {

// One failure may be a slot that the last connection still holds.
constexpr int kMostFailures = 3;

// Why the server must be left alone just now, as a clause.
std::string obstacle_to(const Facts& facts, const MaintenanceRecord& order) {
  const Role role = facts.self.role;
  const Breadcrumb* active = facts.view.active();
  if (active == nullptr) return "no node is active";
  if (facts.view.open_handover() != nullptr || (role != Role::active && role != Role::standby))
    return "a change of active is under way";
  const Observation& seen = facts.service.seen();
  if (seen.role == ServiceRole::stopped && !seen.activity.empty()) return "its service " + seen.activity;
  if (!order.reinit) return "";
  if (active->holder.node == facts.self.name()) return "it is the active";
  // The operator's word stands in for the proof that the data here is the cluster's, but not for the rest.
  const std::optional<std::string> doubt = doubt_about_active(facts, *active);
  return doubt ? fmt::format("{} may lack data that the cluster has guaranteed: {}", active->holder.node,
                             *doubt)
               : "";
}

}  // namespace

void MaintenanceRunner::advance(Facts& facts, const StandbyReconciler& reconciler) {
  const ClusterView& view = facts.view;
  const std::optional<MaintenanceRecord>& posted = view.maintenance.record();
  const bool ours = job_ && posted && posted->id == job_->order.id;
  // An order that was withdrawn is dropped, once no action of it is under way.
  if (job_ && view.settled() && !ours && !job_->action) job_.reset();
  if (!job_ && view.settled() && posted && posted->node == facts.self.name() && posted->taken_by.empty()) {
    job_ = Job{*posted};
    job_->order.taken_by = facts.self.identity.process;
  }
  if (job_) {
    if (job_->stage == Stage::taking && ours && posted->taken_by == job_->order.taken_by) begin(facts);
    if (job_->stage == Stage::preparing) await_preparation(facts);
    if (job_->stage == Stage::replaying) await_replay(facts);
    if (job_->stage == Stage::stopping) await_stop(facts, reconciler);
    if (job_->stage == Stage::returning) await_return(facts, reconciler);
    publish(facts);
  }
  const bool stopping = job_ && job_->stage == Stage::stopping;
  // The phase has had its turn, and must now start the server.
  if (std::exchange(facts.in_maintenance, stopping) && !stopping)
    facts.step.due_or_wake_at(facts.step.now() + 1ns);
}

void MaintenanceRunner::begin(Facts& facts) {
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(facts, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  const Breadcrumb& active = *facts.view.active();
  job_->old_instance = facts.service.instance();
  job_->position = facts.cluster_state().position;
  job_->stage = order.reinit ? Stage::stopping : Stage::preparing;
  if (order.reinit) facts.step.announce({.why = Why::reinitializing, .detail = order.by + " asked for it"});
  job_->action = facts.step.run(RunAction{.action = order.reinit ? Action::discard : Action::prepare,
                                          .epoch = active.epoch,
                                          .upstream = Upstream{active.holder.node, active.holder.address}});
}

void MaintenanceRunner::await_preparation(Facts& facts) {
  const std::optional<ActionFinished> prepared = action_deadline_.take(facts, job_->action);
  if (!prepared) return;
  const std::string& node = job_->order.node;
  if (!prepared->ok)
    return end(false, fmt::format("{} is left as it is, because {}.", node, prepared->detail));
  const ServerSetup setup = prepared->observation.setup.value_or(ServerSetup{});
  if (job_->order.before_primary && setup.lowers_limits && !setup.raises_limits)
    return end(true, fmt::format("{} waits for the primary, which must lower its limits first.", node));
  job_->stage = Stage::replaying;
  // A standby may lower a limit only once it has replayed the primary's change of it.
  const bool must_replay = setup.lowers_limits && !setup.delayed && facts.self.role == Role::standby;
  job_->deadline = facts.step.now() + (must_replay ? facts.settings->failover.handover_timeout : 0s);
}

void MaintenanceRunner::await_replay(Facts& facts) {
  const bool replayed = job_->position && has_reached(facts.position, job_->position) &&
                        facts.service.seen().applied >= job_->position->offset;
  if (!replayed && !facts.step.due_or_wake_at(job_->deadline)) return;
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(facts, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  facts.step.announce({.why = Why::restarting_service, .detail = order.by + " asked for it"});
  job_->stage = Stage::stopping;
  job_->action =
      facts.step.run(RunAction{.action = Action::shut_down, .epoch = facts.cluster_state().epoch()});
}

void MaintenanceRunner::await_stop(Facts& facts, const StandbyReconciler& reconciler) {
  const std::optional<ActionFinished> stopped = action_deadline_.take(facts, job_->action);
  if (!stopped) return;
  const MaintenanceRecord& order = job_->order;
  if (!stopped->ok) {
    return end(false, fmt::format("{} was not {}, because {}.", order.node,
                                  order.reinit ? "cloned again" : "restarted", stopped->detail));
  }
  facts.record({order.reinit ? Why::reinitializing : Why::restarting_service},
               {.kind = order.reinit ? "reinit" : "restart",
                .epoch = facts.cluster_state().epoch(),
                .from = order.node,
                .cause = order.by + " asked for it"});
  job_->stage = Stage::returning;
  job_->failures_before = reconciler.failures();
  job_->deadline = kNever;
}

void MaintenanceRunner::await_return(Facts& facts, const StandbyReconciler& reconciler) {
  const NodeRecord& self = facts.self;
  const Observation& seen = facts.service.seen();
  const std::string& node = job_->order.node;
  // A delayed standby streams only once it has replayed what it had.
  const bool delayed = seen.setup && seen.setup->delayed && seen.applied;
  const bool in_role =
      self.role == Role::active || ((self.following || delayed) && self.role == Role::standby);
  const bool fresh = !seen.instance.empty() && seen.instance != job_->old_instance;
  if (fresh && in_role && facts.service.healthy())
    return end(
        true, fmt::format("{} is {}.", node, job_->order.reinit ? "cloned again, and follows" : "restarted"));

  const bool working =
      !seen.activity.empty() || seen.loading || seen.strain == Strain::busy || self.role == Role::promoting;
  if (working || job_->deadline == kNever)
    job_->deadline = facts.step.now() + ActionDeadline::allowance(*facts.settings, facts.lease_length());
  if (reconciler.failures() >= job_->failures_before + kMostFailures ||
      facts.step.due_or_wake_at(job_->deadline))
    end(false, fmt::format("{} has not come back. {}", node, sentence(facts.reason)));
}

void MaintenanceRunner::end(bool done, std::string outcome) {
  job_->stage = Stage::over;
  job_->order.done = done;
  job_->order.outcome = std::move(outcome);
}

void MaintenanceRunner::publish(Facts& facts) {
  if (const auto reply = write_.take())
    reply->error == wire::Error::ok ? write_retry_.reset() : write_retry_.failed(facts.step.now());
  const Watched<MaintenanceRecord>& znode = facts.view.maintenance;
  const std::optional<MaintenanceRecord>& posted = znode.record();
  if (write_ || !facts.view.settled() || !posted || posted->id != job_->order.id) return;
  if (posted->taken_by == job_->order.taken_by && posted->done == job_->order.done) return;
  if (write_retry_.over(facts.step))
    write_ = facts.step.ask(wire::SetData{znode.path(), encode(job_->order), znode.stat().version});
}

}  // namespace tanist::controller
