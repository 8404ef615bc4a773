#include "controller/failover/requests/maintenance_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// A clone can take hours, and no HTTP request should.
constexpr Duration kLongestCall = 1min;
constexpr const char* kOtherOrder = "Another restart or reinit is under way.";

std::string refusal_of(const Context& context, const MaintenanceRequest& request) {
  if (!context.traits().runs_server)
    return "Tanist does not run this cluster's servers, as it does PostgreSQL.";
  if (!context.view.connected()) return "This node has no connection to the ensemble.";
  if (context.view.member(request.node) == nullptr)
    return fmt::format("No node named {} is in the cluster.", request.node);
  return "";
}

}  // namespace

void MaintenanceRequests::add(Context& context, const MaintenanceAsked& asked) {
  const MaintenanceRequest& request = asked.request;
  Turn& turn = context.turn;
  const bool named = !request.id.empty();
  if (named && request.id == last_.first) return turn.emit(AnswerOperator{asked.id, last_.second});
  if (!order_ || !named || order_->record.id != request.id || order_->caller) {
    const std::string refusal = order_ ? kOtherOrder : refusal_of(context, request);
    if (!refusal.empty()) return turn.emit(AnswerOperator{asked.id, {.reason = refusal}});
    const MaintenanceRecord record{
        .id = named ? request.id : fmt::format("{}.{}", context.self.identity.process, asked.id),
        .node = request.node,
        .reinit = request.reinit,
        .before_primary = request.before_primary,
        .by = request.by};
    order_ = Order{
        record, turn.now(),
        turn.ask(wire::Create{context.view.paths.maintenance, encode(record), wire::CreateMode::ephemeral})};
  }
  order_->caller = asked.id;
  order_->called_at = turn.now();
}

void MaintenanceRequests::advance(Context& context) {
  std::optional<std::uint64_t> caller;
  HandoverOutcome answer{.reason = "It is still under way.", .pending = true};
  if (const auto outcome = order_ ? outcome_of_order(context) : std::nullopt) {
    last_ = {order_->record.id, *outcome};
    answer = *outcome;
    caller = std::exchange(order_, std::nullopt)->caller;
  } else if (order_ && order_->caller && context.turn.reached(order_->called_at + kLongestCall)) {
    caller = std::exchange(order_->caller, std::nullopt);
  }
  // Before the answer, so that the operator's next order finds the znode gone.
  withdraw_finished_order(context);
  if (caller) context.turn.emit(AnswerOperator{*caller, std::move(answer)});
}

std::optional<HandoverOutcome> MaintenanceRequests::outcome_of_order(Context& context) {
  const ClusterView& view = context.view;
  const std::string& node = order_->record.node;
  const auto failure = [](std::string reason) { return HandoverOutcome{.reason = std::move(reason)}; };
  if (const auto reply = order_->creation.take()) {
    if (reply->error == wire::Error::node_exists) return failure(kOtherOrder);
    if (reply->error != wire::Error::ok && reply->error != wire::Error::connection_loss)
      return failure(fmt::format("The ensemble refused the request: {}.", wire::to_text(reply->error)));
  }
  const Duration patience = 2 * context.lease_length();
  if (!view.connected() && context.turn.reached(view.link_changed_at() + patience))
    return failure("This node has lost the ensemble, so the outcome is unknown; see `tanist status`.");
  if (order_->creation || !view.settled()) return std::nullopt;

  const std::optional<MaintenanceRecord>& posted = view.maintenance.record();
  if (!posted || posted->id != order_->record.id)
    return failure("The request was lost with the connection to the ensemble; see `tanist status`.");
  if (posted->done) return HandoverOutcome{.done = *posted->done, .reason = posted->outcome};
  const MemberRecord* member = view.member(node);
  if (member == nullptr || (!posted->taken_by.empty() && posted->taken_by != member->identity.process))
    return failure(fmt::format("The sidecar of {} has stopped meanwhile; see `tanist status`.", node));
  if (posted->taken_by.empty() && context.turn.reached(order_->posted_at + patience))
    return failure(fmt::format("The sidecar of {} did not take the order; it may need an upgrade.", node));
  return std::nullopt;
}

void MaintenanceRequests::withdraw_finished_order(Context& context) {
  const ClusterView& view = context.view;
  if (const auto reply = withdrawal_.take())
    reply->error == wire::Error::ok ? withdrawal_retry_.reset()
                                    : withdrawal_retry_.failed(context.turn.now());
  const bool ours = view.maintenance.exists() && view.maintenance.stat().ephemeral_owner == view.session().id;
  if (order_ || withdrawal_ || !ours || !view.settled() || !withdrawal_retry_.over(context.turn)) return;
  withdrawal_ = context.turn.ask(wire::Delete{view.paths.maintenance, view.maintenance.stat().version});
}

}  // namespace tanist::controller
