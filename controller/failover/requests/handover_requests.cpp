#include "controller/failover/requests/handover_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

constexpr const char* kNoEnsemble = "This node has no connection to the ensemble.";
constexpr const char* kAlreadyAsked = "Another handover is under way.";

std::optional<OperatorReply> answer_at_once(const Facts& facts, const HandoverRequest& request) {
  const ClusterView& view = facts.view;
  const Breadcrumb* active = view.active();
  if (!view.connected()) return OperatorReply{.reason = kNoEnsemble};
  if (request.to && view.node(*request.to) == nullptr) {
    return OperatorReply{.reason = fmt::format("No node named {} is in the cluster.", *request.to)};
  }
  if (active != nullptr && request.to == active->holder.node) {
    return OperatorReply{true, active->holder.node, fmt::format("{} is the active already.", *request.to)};
  }
  if (active == nullptr && !request.allow_data_loss) {
    return OperatorReply{.reason = "There is no active to hand over from. " + sentence(facts.reason)};
  }
  return std::nullopt;
}

}  // namespace

void HandoverRequests::add(Facts& facts, const HandoverAsked& asked) {
  const std::optional<OperatorReply> outcome =
      request_ ? OperatorReply{.reason = kAlreadyAsked} : answer_at_once(facts, asked.request);
  if (outcome) return facts.step.emit(AnswerOperator{asked.id, *outcome});

  const ClusterView& view = facts.view;
  const config::Settings& settings = *facts.settings;
  HandoverRecord record{.id = fmt::format("{}.{}", facts.self.identity.process, asked.id),
                        .epoch = view.cluster_state().epoch(),
                        .to = asked.request.to,
                        .allow_data_loss = asked.request.allow_data_loss};
  // The wait for the successor, then a drain, a demotion and a promotion.
  const Duration timeout =
      settings.failover.handover_timeout + 3 * settings.hooks.timeout + 2 * facts.lease_length();
  request_ = Posted{.id = asked.id,
                    .record = record,
                    .from = view.active() != nullptr ? view.active()->holder.node : "",
                    .deadline = facts.step.now() + timeout,
                    .creation = facts.step.ask(
                        wire::Create{view.paths.handover, encode(record), wire::CreateMode::ephemeral})};
}

void HandoverRequests::add(Facts& facts, const VouchAsked& asked) {
  const ClusterView& view = facts.view;
  const Breadcrumb* victim = facts.unfenced();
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
  if (!refusal.empty()) return facts.step.emit(AnswerOperator{asked.id, {.reason = refusal}});

  const std::string data = encode(VouchRecord{asked.node, victim->epoch, asked.by, asked.at});
  facts.step.ask(wire::Create{view.paths.vouch, data});
  vouch_ = Vouch{asked.id, facts.step.ask(wire::SetData{view.paths.vouch, data})};
}

void HandoverRequests::advance(Facts& facts) {
  if (const auto outcome = request_ ? outcome_of_request(facts) : std::nullopt) {
    // Before the answer, so that the operator's next request finds the znode gone.
    const std::uint64_t id = std::exchange(request_, std::nullopt)->id;
    withdraw_finished_request(facts);
    facts.step.emit(AnswerOperator{id, *outcome});
  }
  withdraw_finished_request(facts);
  if (const auto reply = vouch_ ? vouch_->write.take() : std::nullopt) {
    const bool done = reply->error == wire::Error::ok;
    const std::string reason =
        done ? "The confirmation is on record."
             : fmt::format("The confirmation may not be on record: {}.", wire::to_text(reply->error));
    facts.step.emit(
        AnswerOperator{std::exchange(vouch_, std::nullopt)->id, {.done = done, .reason = reason}});
  }
}

std::optional<OperatorReply> HandoverRequests::outcome_of_request(Facts& facts) {
  const ClusterView& view = facts.view;
  if (const auto reply = request_->creation.take()) {
    if (reply->error == wire::Error::node_exists) return OperatorReply{.reason = kAlreadyAsked};
    if (reply->error != wire::Error::ok && reply->error != wire::Error::connection_loss) {
      return OperatorReply{
          .reason = fmt::format("The ensemble refused the request: {}.", wire::to_text(reply->error))};
    }
  }
  if (facts.step.due_or_wake_at(request_->deadline)) {
    return OperatorReply{.reason = "No new active was serving in time. " + sentence(facts.reason)};
  }
  if (request_->creation || !view.settled()) return std::nullopt;

  const std::optional<HandoverRecord>& posted = view.handover.record();
  const bool still_posted = posted && posted->id == request_->record.id;
  if (still_posted && posted->refusal) {
    return OperatorReply{
        .reason = fmt::format("{} stays the active, because {}.", request_->from, *posted->refusal)};
  }
  if (const Breadcrumb* active = view.active(); active != nullptr && active->epoch > request_->record.epoch) {
    const std::string& name = active->holder.node;
    if (request_->record.to ? name == *request_->record.to : name != request_->from) {
      return OperatorReply{true, name, fmt::format("{} is the active now.", name)};
    }
    return OperatorReply{.reason = fmt::format("The handover failed, and {} is the active.", name)};
  }
  if (!still_posted)
    return OperatorReply{.reason = "The request was lost with the connection to the ensemble."};
  return std::nullopt;
}

void HandoverRequests::withdraw_finished_request(Facts& facts) {
  const ClusterView& view = facts.view;
  if (const auto reply = withdrawal_.take()) {
    reply->error == wire::Error::ok ? withdrawal_retry_.reset() : withdrawal_retry_.failed(facts.step.now());
  }
  const bool ours = view.handover.exists() && view.handover.stat().ephemeral_owner == view.session().id;
  if (request_ || withdrawal_ || !ours || !view.settled() || !withdrawal_retry_.over(facts.step)) return;
  withdrawal_ = facts.step.ask(wire::Delete{view.paths.handover, view.handover.stat().version});
}

}  // namespace tanist::controller
