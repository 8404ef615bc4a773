#include "controller/failover/requests/maintenance_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// A clone can take hours, and no HTTP request should.
constexpr Duration kLongestCall = 1min;
constexpr const char* kOtherOrder = "Another restart or reinit is under way.";

std::string refusal_of(const Facts& facts, const MaintenanceRequest& request) {
  if (!facts.traits().runs_server)
    return "Tanist does not run this cluster's servers, as it does PostgreSQL.";
  if (!facts.view.connected()) return "This node has no connection to the ensemble.";
  if (facts.view.node(request.node) == nullptr)
    return fmt::format("No node named {} is in the cluster.", request.node);
  return "";
}

}  // namespace

void MaintenanceRequests::add(Facts& facts, const MaintenanceAsked& asked) {
  const MaintenanceRequest& request = asked.request;
  Step& step = facts.step;
  const bool named = !request.id.empty();
  if (named && request.id == last_.first) return step.emit(AnswerOperator{asked.id, last_.second});
  if (!order_ || !named || order_->record.id != request.id || order_->caller) {
    const std::string refusal = order_ ? kOtherOrder : refusal_of(facts, request);
    if (!refusal.empty()) return step.emit(AnswerOperator{asked.id, {.reason = refusal}});
    const MaintenanceRecord record{
        .id = named ? request.id : fmt::format("{}.{}", facts.self.identity.process, asked.id),
        .node = request.node,
        .reinit = request.reinit,
        .before_primary = request.before_primary,
        .by = request.by};
    order_ = Order{
        record, step.now(),
        step.ask(wire::Create{facts.view.paths.maintenance, encode(record), wire::CreateMode::ephemeral})};
  }
  order_->caller = asked.id;
  order_->called_at = step.now();
}

void MaintenanceRequests::advance(Facts& facts) {
  std::optional<std::uint64_t> caller;
  OperatorReply answer{.reason = "It is still under way.", .pending = true};
  if (const auto outcome = order_ ? outcome_of_order(facts) : std::nullopt) {
    last_ = {order_->record.id, *outcome};
    answer = *outcome;
    caller = std::exchange(order_, std::nullopt)->caller;
  } else if (order_ && order_->caller && facts.step.due_or_wake_at(order_->called_at + kLongestCall)) {
    caller = std::exchange(order_->caller, std::nullopt);
  }
  // Before the answer, so that the operator's next order finds the znode gone.
  withdraw_finished_order(facts);
  if (caller) facts.step.emit(AnswerOperator{*caller, std::move(answer)});
}

std::optional<OperatorReply> MaintenanceRequests::outcome_of_order(Facts& facts) {
  const ClusterView& view = facts.view;
  const std::string& node = order_->record.node;
  const auto failure = [](std::string reason) { return OperatorReply{.reason = std::move(reason)}; };
  if (const auto reply = order_->creation.take()) {
    if (reply->error == wire::Error::node_exists) return failure(kOtherOrder);
    if (reply->error != wire::Error::ok && reply->error != wire::Error::connection_loss)
      return failure(fmt::format("The ensemble refused the request: {}.", wire::to_text(reply->error)));
  }
  const Duration timeout = 2 * facts.lease_length();
  if (!view.connected() && facts.step.due_or_wake_at(view.link_changed_at() + timeout))
    return failure("This node has lost the ensemble, so the outcome is unknown; see `tanist status`.");
  if (order_->creation || !view.settled()) return std::nullopt;

  const std::optional<MaintenanceRecord>& posted = view.maintenance.record();
  if (!posted || posted->id != order_->record.id)
    return failure("The request was lost with the connection to the ensemble; see `tanist status`.");
  if (posted->done) return OperatorReply{.done = *posted->done, .reason = posted->outcome};
  const NodeRecord* target = view.node(node);
  if (target == nullptr || (!posted->taken_by.empty() && posted->taken_by != target->identity.process))
    return failure(fmt::format("The sidecar of {} has stopped meanwhile; see `tanist status`.", node));
  if (posted->taken_by.empty() && facts.step.due_or_wake_at(order_->posted_at + timeout))
    return failure(fmt::format("The sidecar of {} did not take the order; it may need an upgrade.", node));
  return std::nullopt;
}

void MaintenanceRequests::withdraw_finished_order(Facts& facts) {
  const ClusterView& view = facts.view;
  if (const auto reply = withdrawal_.take())
    reply->error == wire::Error::ok ? withdrawal_retry_.reset() : withdrawal_retry_.failed(facts.step.now());
  const bool ours = view.maintenance.exists() && view.maintenance.stat().ephemeral_owner == view.session().id;
  if (order_ || withdrawal_ || !ours || !view.settled() || !withdrawal_retry_.over(facts.step)) return;
  withdrawal_ = facts.step.ask(wire::Delete{view.paths.maintenance, view.maintenance.stat().version});
}

}  // namespace tanist::controller
