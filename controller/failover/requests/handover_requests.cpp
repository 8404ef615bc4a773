#include "controller/failover/requests/handover_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

constexpr const char* kNoEnsemble = "This node has no connection to the ensemble.";
constexpr const char* kAlreadyAsked = "Another handover is under way.";

std::optional<HandoverOutcome> answer_at_once(const Context& context, const HandoverRequest& request) {
  const ClusterView& view = context.view;
  const Breadcrumb* active = view.active();
  if (!view.connected()) return HandoverOutcome{.reason = kNoEnsemble};
  if (request.to && view.member(*request.to) == nullptr) {
    return HandoverOutcome{.reason = fmt::format("No node named {} is in the cluster.", *request.to)};
  }
  if (active != nullptr && request.to == active->holder.node) {
    return HandoverOutcome{true, active->holder.node, fmt::format("{} is the active already.", *request.to)};
  }
  if (active == nullptr && !request.allow_data_loss) {
    return HandoverOutcome{.reason = "There is no active to hand over from. " + sentence(context.reason)};
  }
  return std::nullopt;
}

}  // namespace

void OperatorDesk::add(Context& context, const HandoverAsked& asked) {
  const std::optional<HandoverOutcome> outcome =
      wish_ ? HandoverOutcome{.reason = kAlreadyAsked} : answer_at_once(context, asked.request);
  if (outcome) return context.turn.emit(AnswerOperator{asked.id, *outcome});

  const ClusterView& view = context.view;
  const config::Settings& settings = *context.settings;
  HandoverRecord record{.id = fmt::format("{}.{}", context.self.identity.process, asked.id),
                        .epoch = view.history().epoch(),
                        .to = asked.request.to,
                        .allow_data_loss = asked.request.allow_data_loss};
  // The wait for the successor, then a drain, a demotion and a promotion.
  const Duration patience =
      settings.failover.handover_timeout + 3 * settings.hooks.timeout + 2 * context.lease_length();
  wish_ = Wish{.id = asked.id,
               .record = record,
               .from = view.active() != nullptr ? view.active()->holder.node : "",
               .deadline = context.turn.now() + patience,
               .creation = context.turn.ask(
                   wire::Create{view.paths.handover, encode(record), wire::CreateMode::ephemeral})};
}

void OperatorDesk::add(Context& context, const VouchAsked& asked) {
  const ClusterView& view = context.view;
  const Breadcrumb* victim = context.unfenced();
  std::string refusal;
  if (!view.connected()) {
    refusal = kNoEnsemble;
  } else if (vouch_) {
    refusal = "Another confirmation is being recorded.";
  } else if (victim == nullptr) {
    refusal = "No node is waiting to be fenced.";
  } else if (victim->holder.node != asked.node) {
    refusal = fmt::format("The breadcrumb names {}, not {}.", victim->holder.node, asked.node);
  } else if (view.lock.record() && view.lock.record()->holder == victim->holder) {
    refusal = fmt::format("{} still holds the lock, so it is not down.", asked.node);
  }
  if (!refusal.empty()) return context.turn.emit(AnswerOperator{asked.id, {.reason = refusal}});

  const std::string data = encode(VouchRecord{asked.node, victim->epoch, asked.by, asked.at});
  context.turn.ask(wire::Create{view.paths.vouch, data});
  vouch_ = Vouch{asked.id, context.turn.ask(wire::SetData{view.paths.vouch, data})};
}

void OperatorDesk::advance(Context& context) {
  if (const auto outcome = wish_ ? outcome_of_wish(context) : std::nullopt) {
    // Before the answer, so that the operator's next request finds the znode gone.
    const std::uint64_t id = std::exchange(wish_, std::nullopt)->id;
    withdraw_finished_wish(context);
    context.turn.emit(AnswerOperator{id, *outcome});
  }
  withdraw_finished_wish(context);
  if (const auto reply = vouch_ ? vouch_->write.take() : std::nullopt) {
    const bool done = reply->error == wire::Error::ok;
    const std::string reason =
        done ? "The confirmation is on record."
             : fmt::format("The confirmation may not be on record: {}.", wire::to_text(reply->error));
    context.turn.emit(
        AnswerOperator{std::exchange(vouch_, std::nullopt)->id, {.done = done, .reason = reason}});
  }
}

std::optional<HandoverOutcome> OperatorDesk::outcome_of_wish(Context& context) {
  const ClusterView& view = context.view;
  if (const auto reply = wish_->creation.take()) {
    if (reply->error == wire::Error::node_exists) return HandoverOutcome{.reason = kAlreadyAsked};
    if (reply->error != wire::Error::ok && reply->error != wire::Error::connection_loss) {
      return HandoverOutcome{
          .reason = fmt::format("The ensemble refused the request: {}.", wire::to_text(reply->error))};
    }
  }
  if (context.turn.reached(wish_->deadline)) {
    return HandoverOutcome{.reason = "No new active was serving in time. " + sentence(context.reason)};
  }
  if (wish_->creation || !view.settled()) return std::nullopt;

  const std::optional<HandoverRecord>& posted = view.handover.record();
  const bool still_posted = posted && posted->id == wish_->record.id;
  if (still_posted && posted->refusal) {
    return HandoverOutcome{
        .reason = fmt::format("{} stays the active, because {}.", wish_->from, *posted->refusal)};
  }
  if (const Breadcrumb* active = view.active(); active != nullptr && active->epoch > wish_->record.epoch) {
    const std::string& name = active->holder.node;
    if (wish_->record.to ? name == *wish_->record.to : name != wish_->from) {
      return HandoverOutcome{true, name, fmt::format("{} is the active now.", name)};
    }
    return HandoverOutcome{.reason = fmt::format("The handover failed, and {} is the active.", name)};
  }
  if (!still_posted)
    return HandoverOutcome{.reason = "The request was lost with the connection to the ensemble."};
  return std::nullopt;
}

void OperatorDesk::withdraw_finished_wish(Context& context) {
  const ClusterView& view = context.view;
  if (const auto reply = withdrawal_.take()) {
    reply->error == wire::Error::ok ? withdrawal_retry_.reset()
                                    : withdrawal_retry_.failed(context.turn.now());
  }
  const bool ours = view.handover.exists() && view.handover.stat().ephemeral_owner == view.session().id;
  if (wish_ || withdrawal_ || !ours || !view.settled() || !withdrawal_retry_.over(context.turn)) return;
  withdrawal_ = context.turn.ask(wire::Delete{view.paths.handover, view.handover.stat().version});
}

}  // namespace tanist::controller
