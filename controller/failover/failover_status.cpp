#include <algorithm>

#include "controller/failover/failover.h"
#include "controller/failover/report/setting_differences.h"
#include "support/overloaded.h"

namespace tanist::controller {
namespace {

ServerStatus describe_server(const Context& context, const MemberRecord& member, const NodeStatus& node) {
  ServerStatus server{.replayed = member.applied};
  if (member.position) server.timeline = member.position->generation;
  if (node.lag && member.applied) server.replay_lag = *node.lag + shortfall(*member.applied, *node.position);
  if (!member.setup) return server;
  server.delayed = member.setup->delayed;
  server.pending_restart = member.setup->pending_restart;
  const std::string& active = context.history().last_active;
  const MemberRecord* primary = active == context.self.name() ? &context.self : context.view.member(active);
  server.synchronous = member.following && primary != nullptr && primary->setup &&
                       std::ranges::count(primary->setup->confirmers, member.setup->application_name) > 0;
  return server;
}

NodeStatus describe_node(const Context& context, const MemberRecord& member, const Term& history) {
  NodeStatus node{.node = member.name(),
                  .address = member.identity.address,
                  .status = member.identity.status,
                  .role = member.role,
                  .health = member.health,
                  .priority = member.priority,
                  .following = member.following};
  if (member.position) node.position = member.position->offset;
  const std::optional<std::int64_t> held = member.apart ? std::nullopt : share_of(history, member.position);
  if (member.role != Role::active && held) node.lag = shortfall(*held, history.position->offset);
  if (context.traits().runs_server) node.server = describe_server(context, member, node);
  return node;
}

}  // namespace

Role Failover::role() const {
  return std::visit(
      Overloaded{
          [&](const Standby&) {
            if (context_.service.demoting()) return Role::demoting;
            if (stopping_) return Role::stopping;
            const bool unsure = context_.service.may_take_writes() || !context_.service.known();
            if (unsure && context_.service.demotion_failure()) return Role::demoting;
            return unsure ? Role::starting : Role::standby;
          },
          [](const Takeover& takeover) { return takeover.fencing() ? Role::fencing : Role::electing; },
          [](const Reign& reign) { return reign.role(); },
          [](const Demotion&) { return Role::demoting; },
          [](const Releasing&) { return Role::electing; },
      },
      phase_);
}

const char* Failover::timed_phase() const {
  if (const auto* takeover = std::get_if<Takeover>(&phase_)) {
    if (!tenure_->won()) return "claim";
    return takeover->fencing() ? "fence" : "elect";
  }
  if (const auto* reign = std::get_if<Reign>(&phase_); reign != nullptr && !reign->serving())
    return reign->role() == Role::draining ? "drain" : "promote";
  return std::holds_alternative<Demotion>(phase_) ? "demote" : nullptr;
}

void Failover::note_departure(const Reign::End& end) {
  HistoryEntry& change = tenure_->writer().change();
  if (end.origin) note_cause(change, end.origin->why, cause_of(*end.origin));
  if (end.reason.why == Why::handing_over && !end.origin) {
    note_cause(change, stopping_ ? Why::stopping : Why::handing_over,
               stopping_ ? "the sidecar was told to stop" : "an operator asked for a handover");
    change.to = end.successor;
  }
  note_cause(change, end.reason.why, cause_of(end.reason));
  if (end.reason.why != Why::role_drifted) return;
  context_.record(end.reason,
                  {.kind = "drift", .epoch = tenure_->term().epoch(), .from = context_.self.name()});
}

Status Failover::status() const {
  const ClusterView& view = context_.view;
  const Term& history = tenure_ && tenure_->won() ? tenure_->term() : view.history();
  const Instant now = context_.turn.now();
  Status status{.cluster = context_.settings->cluster,
                .self = describe_node(context_, context_.self, history),
                .reason = sentence(context_.reason),
                .epoch = std::max(history.epoch(), context_.history().epoch()),
                .connected = view.connected(),
                .paused = view.paused(),
                .history = context_.chronicle.entries(),
                .reason_code = std::string(code_of(context_.reason.why))};
  if (!context_.reason.awaited.empty()) status.awaited = context_.reason.awaited;

  // Cut off for a lease, we can no longer tell who is active.
  const bool informed =
      view.connected() || now < context_.pledged_until() ||
      (view.link_changed_at() != Instant::min() && now < view.link_changed_at() + context_.lease_length());
  const Breadcrumb* active = context_.active();
  if (const auto* reign = std::get_if<Reign>(&phase_); reign != nullptr && reign->serving()) {
    status.active = context_.self.name();
    status.active_until = tenure_->lease().demote_at();
  } else if (informed && active != nullptr && active->holder.node != context_.self.name()) {
    status.active = active->holder.node;
    if (context_.self.following && !context_.service.ailment())
      status.standby_until = now + context_.lease_length();
  }

  for (const MemberRecord* other : context_.others())
    status.nodes.push_back(describe_node(context_, *other, history));
  status.nodes.push_back(status.self);
  std::ranges::sort(status.nodes, {}, &NodeStatus::node);
  status.differing_settings = setting_differences(context_.view.members());
  return status;
}

}  // namespace tanist::controller
