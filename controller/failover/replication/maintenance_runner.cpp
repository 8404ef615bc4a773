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

void MaintenanceRunner::advance(const StandbyReconciler& reconciler) {
  const ClusterView& view = facts_.view;
  const std::optional<MaintenanceRecord>& posted = view.maintenance.record();
  const bool ours = job_ && posted && posted->id == job_->order.id;
  // An order that was withdrawn is dropped, once no action of it is under way.
  if (job_ && view.settled() && !ours && !job_->action) job_.reset();
  if (!job_ && view.settled() && posted && posted->node == facts_.self.name() && posted->taken_by.empty()) {
    job_ = Job{*posted};
    job_->order.taken_by = facts_.self.identity.process;
  }
  if (job_) {
    if (job_->stage == Stage::taking && ours && posted->taken_by == job_->order.taken_by) begin();
    if (job_->stage == Stage::preparing) await_preparation();
    if (job_->stage == Stage::replaying) await_replay();
    if (job_->stage == Stage::stopping) await_stop(reconciler);
    if (job_->stage == Stage::returning) await_return(reconciler);
    publish();
  }
}

void MaintenanceRunner::begin() {
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(facts_, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  const Breadcrumb& active = *facts_.view.active();
  job_->old_instance = facts_.service.instance();
  job_->position = facts_.cluster_state().position;
  job_->stage = order.reinit ? Stage::stopping : Stage::preparing;
  if (order.reinit) step_.announce({.why = Why::reinitializing, .detail = order.by + " asked for it"});
  job_->action = step_.run(RunAction{.action = order.reinit ? Action::discard : Action::prepare,
                                     .epoch = active.epoch,
                                     .upstream = Upstream{active.holder.node, active.holder.address}});
}

void MaintenanceRunner::await_preparation() {
  const std::optional<ActionFinished> prepared = action_deadline_.take(job_->action);
  if (!prepared) return;
  const std::string& node = job_->order.node;
  if (!prepared->ok)
    return end(false, fmt::format("{} is left as it is, because {}.", node, prepared->detail));
  const ServerSetup setup = prepared->observation.setup.value_or(ServerSetup{});
  if (job_->order.before_primary && setup.lowers_limits && !setup.raises_limits)
    return end(true, fmt::format("{} waits for the primary, which must lower its limits first.", node));
  job_->stage = Stage::replaying;
  // A standby may lower a limit only once it has replayed the primary's change of it.
  const bool must_replay = setup.lowers_limits && !setup.delayed && facts_.self.role == Role::standby;
  job_->deadline = step_.now() + (must_replay ? facts_.settings->failover.handover_timeout : 0s);
}

void MaintenanceRunner::await_replay() {
  const bool replayed = job_->position && has_reached(facts_.position, job_->position) &&
                        facts_.service.seen().applied >= job_->position->offset;
  if (!replayed && !step_.due_or_wake_at(job_->deadline)) return;
  const MaintenanceRecord& order = job_->order;
  if (const std::string obstacle = obstacle_to(facts_, order); !obstacle.empty())
    return end(false, fmt::format("{} is left as it is, because {}.", order.node, obstacle));
  step_.announce({.why = Why::restarting_service, .detail = order.by + " asked for it"});
  job_->stage = Stage::stopping;
  job_->action = step_.run(RunAction{.action = Action::shut_down, .epoch = facts_.cluster_state().epoch()});
}

void MaintenanceRunner::await_stop(const StandbyReconciler& reconciler) {
  const std::optional<ActionFinished> stopped = action_deadline_.take(job_->action);
  if (!stopped) return;
  const MaintenanceRecord& order = job_->order;
  if (!stopped->ok) {
    return end(false, fmt::format("{} was not {}, because {}.", order.node,
                                  order.reinit ? "cloned again" : "restarted", stopped->detail));
  }
  reporter_.record({order.reinit ? Why::reinitializing : Why::restarting_service},
                   {.kind = order.reinit ? "reinit" : "restart",
                    .epoch = facts_.cluster_state().epoch(),
                    .from = order.node,
                    .cause = order.by + " asked for it"});
  job_->stage = Stage::returning;
  job_->failures_before = reconciler.failures();
  job_->deadline = kNever;
}

void MaintenanceRunner::await_return(const StandbyReconciler& reconciler) {
  const NodeRecord& self = facts_.self;
  const Observation& seen = facts_.service.seen();
  const std::string& node = job_->order.node;
  // A delayed standby streams only once it has replayed what it had.
  const bool delayed = seen.setup && seen.setup->delayed && seen.applied;
  const bool in_role =
      self.role == Role::active || ((self.following || delayed) && self.role == Role::standby);
  const bool fresh = !seen.instance.empty() && seen.instance != job_->old_instance;
  if (fresh && in_role && facts_.service.healthy())
    return end(
        true, fmt::format("{} is {}.", node, job_->order.reinit ? "cloned again, and follows" : "restarted"));

  const bool working =
      !seen.activity.empty() || seen.loading || seen.strain == Strain::busy || self.role == Role::promoting;
  if (working || job_->deadline == kNever)
    job_->deadline = step_.now() + ActionDeadline::allowance(*facts_.settings, facts_.lease_length());
  if (reconciler.failures() >= job_->failures_before + kMostFailures || step_.due_or_wake_at(job_->deadline))
    end(false, fmt::format("{} has not come back. {}", node, sentence(reporter_.reason())));
}

void MaintenanceRunner::end(bool done, std::string outcome) {
  job_->stage = Stage::over;
  job_->order.done = done;
  job_->order.outcome = std::move(outcome);
}

void MaintenanceRunner::publish() {
  if (const auto result = write_.take())
    result->done() ? write_retry_.reset() : write_retry_.failed(step_.now());
  const Watched<MaintenanceRecord>& znode = facts_.view.maintenance;
  const std::optional<MaintenanceRecord>& posted = znode.record();
  if (write_ || !facts_.view.settled() || !posted || posted->id != job_->order.id) return;
  if (posted->taken_by == job_->order.taken_by && posted->done == job_->order.done) return;
  if (write_retry_.over_or_wake(step_)) write_ = ZnodeWrite::update(step_, znode, job_->order);
}

}  // namespace tanist::controller
