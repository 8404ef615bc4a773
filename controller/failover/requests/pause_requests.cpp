#include "controller/failover/requests/pause_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

OperatorReply pause_outcome(const Facts& facts, bool pause, bool changed, const std::string& unaware) {
  const char* state = pause ? (changed ? "is paused" : "was paused already")
                            : (changed ? "is no longer paused" : "was not paused");
  const Breadcrumb* active = facts.view.active();
  return {.done = true,
          .active = active != nullptr ? active->holder.node : "",
          .reason = unaware.empty() ? fmt::format("The cluster {}.", state)
                                    : fmt::format("The cluster {}, but {} has not confirmed that it knows.",
                                                  state, unaware)};
}

}  // namespace

void PauseRequests::add(const Facts& facts, PauseAsked asked) {
  requests_.push_back({.asked = std::move(asked), .deadline = facts.step.now() + facts.lease_length()});
}

void PauseRequests::advance(Facts& facts) {
  if (std::exchange(announced_, facts.view.paused()) != facts.view.paused())
    facts.step.announce({announced_ ? Why::now_paused : Why::now_resumed});
  while (!requests_.empty()) {
    std::optional<OperatorReply> outcome = outcome_of(facts, requests_.front());
    if (!outcome) return;
    facts.step.emit(AnswerOperator{requests_.front().asked.id, std::move(*outcome)});
    requests_.pop_front();
  }
}

std::optional<OperatorReply> PauseRequests::outcome_of(Facts& facts, Request& request) {
  const ClusterView& view = facts.view;
  const PauseAsked& asked = request.asked;
  Step& step = facts.step;
  if (const auto reply = request.write.take()) {
    const wire::Error needless = asked.pause ? wire::Error::node_exists : wire::Error::no_node;
    if (reply->error != wire::Error::ok && reply->error != needless) {
      return OperatorReply{.reason = fmt::format("The request may not be on record: {}. Send it again.",
                                                 wire::to_text(reply->error))};
    }
    request.written = true;
    request.changed = reply->error == wire::Error::ok;
    if (request.changed) {
      facts.record({asked.pause ? Why::now_paused : Why::now_resumed},
                   {.kind = asked.pause ? "pause" : "resume",
                    .epoch = facts.cluster_state().epoch(),
                    .cause = asked.by + " asked for it"});
    }
  }
  if (request.write) return std::nullopt;
  const bool overdue = step.due_or_wake_at(request.deadline);
  if (!request.written) {
    if (view.settled()) {
      request.write =
          asked.pause ? step.ask(wire::Create{view.paths.pause, encode(PauseRecord{asked.by, step.date()})})
                      : step.ask(wire::Delete{view.paths.pause});
    } else if (overdue) {
      return OperatorReply{.reason = "This node has no connection to the ensemble."};
    }
    return std::nullopt;
  }
  std::string unaware = view.paused() == asked.pause ? "" : facts.self.name();
  for (const NodeRecord* other : facts.others()) {
    if (other->paused != asked.pause) unaware = other->name();
  }
  if (!unaware.empty() && !overdue) return std::nullopt;
  return pause_outcome(facts, asked.pause, request.changed, unaware);
}

}  // namespace tanist::controller
