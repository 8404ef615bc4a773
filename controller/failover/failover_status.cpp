#include <algorithm>

#include "controller/failover/failover.h"
#include "controller/failover/report/setting_differences.h"
#include "support/overloaded.h"

namespace tanist::controller {
namespace {

ServerStatus describe_server(const Facts& facts, const NodeRecord& node, const NodeStatus& status) {
  ServerStatus server{.replayed = node.applied};
  if (node.position) server.timeline = node.position->generation;
  if (status.lag && node.applied)
    server.replay_lag = *status.lag + shortfall(*node.applied, *status.position);
  if (!node.setup) return server;
  server.delayed = node.setup->delayed;
  server.pending_restart = node.setup->pending_restart;
  const std::string& active = facts.cluster_state().last_active;
  const NodeRecord* primary = active == facts.self.name() ? &facts.self : facts.view.node(active);
  server.synchronous = node.following && primary != nullptr && primary->setup &&
                       std::ranges::count(primary->setup->confirmers, node.setup->application_name) > 0;
  return server;
}

NodeStatus describe_node(const Facts& facts, const NodeRecord& node, const ClusterState& state) {
  NodeStatus status{.node = node.name(),
                    .address = node.identity.address,
                    .status = node.identity.status,
                    .role = node.role,
                    .health = node.health,
                    .priority = node.priority,
                    .following = node.following};
  if (node.position) status.position = node.position->offset;
  const std::optional<std::int64_t> held = node.apart ? std::nullopt : share_of(state, node.position);
  if (node.role != Role::active && held) status.lag = shortfall(*held, state.position->offset);
  if (facts.traits().runs_server) status.server = describe_server(facts, node, status);
  return status;
}

}  // namespace

Role Failover::role() const {
  return std::visit(
      Overloaded{
          [&](const Standby&) {
            if (facts_.service.demoting()) return Role::demoting;
            if (stopping_) return Role::stopping;
            const bool unsure = facts_.service.may_take_writes() || !facts_.service.known();
            if (unsure && facts_.service.demotion_failure()) return Role::demoting;
            return unsure ? Role::starting : Role::standby;
          },
          [](const TakeoverPhase& takeover) { return takeover.fencing() ? Role::fencing : Role::electing; },
          [](const ActivePhase& active_phase) { return active_phase.role(); },
          [](const DemotionPhase&) { return Role::demoting; },
          [](const Releasing&) { return Role::electing; },
      },
      phase_);
}

const char* Failover::timed_phase() const {
  if (const auto* takeover = std::get_if<TakeoverPhase>(&phase_)) {
    if (!lock_holder_->won()) return "claim";
    return takeover->fencing() ? "fence" : "elect";
  }
  if (const auto* active_phase = std::get_if<ActivePhase>(&phase_);
      active_phase != nullptr && !active_phase->serving())
    return active_phase->role() == Role::draining ? "drain" : "promote";
  return std::holds_alternative<DemotionPhase>(phase_) ? "demote" : nullptr;
}

void Failover::note_departure(const ActivePhase::End& end) {
  HistoryEntry& change = lock_holder_->writer().change();
  if (end.origin) note_cause(change, end.origin->why, cause_of(*end.origin));
  if (end.reason.why == Why::handing_over && !end.origin) {
    note_cause(change, stopping_ ? Why::stopping : Why::handing_over,
               stopping_ ? "the sidecar was told to stop" : "an operator asked for a handover");
    change.to = end.successor;
  }
  note_cause(change, end.reason.why, cause_of(end.reason));
  if (end.reason.why != Why::role_drifted) return;
  facts_.record(end.reason,
                {.kind = "drift", .epoch = lock_holder_->state().epoch(), .from = facts_.self.name()});
}

Status Failover::status() const {
  const ClusterView& view = facts_.view;
  const ClusterState& state =
      lock_holder_ && lock_holder_->won() ? lock_holder_->state() : view.cluster_state();
  const Instant now = facts_.step.now();
  Status status{.cluster = facts_.settings->cluster,
                .self = describe_node(facts_, facts_.self, state),
                .reason = sentence(facts_.reason),
                .epoch = std::max(state.epoch(), facts_.cluster_state().epoch()),
                .connected = view.connected(),
                .paused = view.paused(),
                .history = facts_.history_log.entries(),
                .reason_code = std::string(code_of(facts_.reason.why))};
  if (!facts_.reason.awaited.empty()) status.awaited = facts_.reason.awaited;

  // Cut off for a lease, we can no longer tell who is active.
  const bool informed =
      view.connected() || now < facts_.pledged_until() ||
      (view.link_changed_at() != Instant::min() && now < view.link_changed_at() + facts_.lease_length());
  const Breadcrumb* active = facts_.active();
  if (const auto* active_phase = std::get_if<ActivePhase>(&phase_);
      active_phase != nullptr && active_phase->serving()) {
    status.active = facts_.self.name();
    status.active_until = lock_holder_->lease().demote_at();
  } else if (informed && active != nullptr && active->holder.node != facts_.self.name()) {
    status.active = active->holder.node;
    if (facts_.self.following && !facts_.service.why_not_serving())
      status.standby_until = now + facts_.lease_length();
  }

  for (const NodeRecord* other : facts_.others())
    status.nodes.push_back(describe_node(facts_, *other, state));
  status.nodes.push_back(status.self);
  std::ranges::sort(status.nodes, {}, &NodeStatus::node);
  status.differing_settings = setting_differences(facts_.view.nodes());
  return status;
}

}  // namespace tanist::controller
