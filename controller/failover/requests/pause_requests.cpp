#include "controller/failover/requests/pause_requests.h"

#include <fmt/core.h>

namespace tanist::controller {
namespace {

HandoverOutcome pause_outcome(const Context& context, bool pause, bool changed, const std::string& unaware) {
  const char* state = pause ? (changed ? "is paused" : "was paused already")
                            : (changed ? "is no longer paused" : "was not paused");
  const Breadcrumb* active = context.view.active();
  return {.done = true,
          .active = active != nullptr ? active->holder.node : "",
          .reason = unaware.empty() ? fmt::format("The cluster {}.", state)
                                    : fmt::format("The cluster {}, but {} has not confirmed that it knows.",
                                                  state, unaware)};
}

}  // namespace

void PauseDesk::add(const Context& context, PauseAsked asked) {
  requests_.push_back({.asked = std::move(asked), .deadline = context.turn.now() + context.lease_length()});
}

void PauseDesk::advance(Context& context) {
  if (std::exchange(announced_, context.view.paused()) != context.view.paused())
    context.turn.announce({announced_ ? Why::now_paused : Why::now_resumed});
  while (!requests_.empty()) {
    std::optional<HandoverOutcome> outcome = outcome_of(context, requests_.front());
    if (!outcome) return;
    context.turn.emit(AnswerOperator{requests_.front().asked.id, std::move(*outcome)});
    requests_.pop_front();
  }
}

std::optional<HandoverOutcome> PauseDesk::outcome_of(Context& context, Request& request) {
  const ClusterView& view = context.view;
  const PauseAsked& asked = request.asked;
  Turn& turn = context.turn;
  if (const auto reply = request.write.take()) {
    const wire::Error needless = asked.pause ? wire::Error::node_exists : wire::Error::no_node;
    if (reply->error != wire::Error::ok && reply->error != needless) {
      return HandoverOutcome{.reason = fmt::format("The request may not be on record: {}. Send it again.",
                                                   wire::to_text(reply->error))};
    }
    request.written = true;
    request.changed = reply->error == wire::Error::ok;
    if (request.changed) {
      context.record({asked.pause ? Why::now_paused : Why::now_resumed},
                     {.kind = asked.pause ? "pause" : "resume",
                      .epoch = context.history().epoch(),
                      .cause = asked.by + " asked for it"});
    }
  }
  if (request.write) return std::nullopt;
  const bool overdue = turn.reached(request.deadline);
  if (!request.written) {
    if (view.settled()) {
      request.write =
          asked.pause ? turn.ask(wire::Create{view.paths.pause, encode(PauseRecord{asked.by, turn.date()})})
                      : turn.ask(wire::Delete{view.paths.pause});
    } else if (overdue) {
      return HandoverOutcome{.reason = "This node has no connection to the ensemble."};
    }
    return std::nullopt;
  }
  std::string unaware = view.paused() == asked.pause ? "" : context.self.name();
  for (const MemberRecord* other : context.others()) {
    if (other->paused != asked.pause) unaware = other->name();
  }
  if (!unaware.empty() && !overdue) return std::nullopt;
  return pause_outcome(context, asked.pause, request.changed, unaware);
}

}  // namespace tanist::controller
