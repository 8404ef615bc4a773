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

void PauseRequests::add(std::uint64_t id, const PauseRequest& request) {
  requests_.push_back({.id = id, .asked = request, .deadline = step_.now() + facts_.lease_length()});
}

void PauseRequests::advance() {
  if (std::exchange(announced_, facts_.view.paused()) != facts_.view.paused())
    step_.announce({announced_ ? Why::now_paused : Why::now_resumed});
  while (!requests_.empty()) {
    std::optional<OperatorReply> outcome = outcome_of(requests_.front());
    if (!outcome) return;
    step_.emit(AnswerOperator{requests_.front().id, std::move(*outcome)});
    requests_.pop_front();
  }
}

std::optional<OperatorReply> PauseRequests::outcome_of(Request& request) {
  const ClusterView& view = facts_.view;
  const PauseRequest& asked = request.asked;
  if (const auto result = request.write.take()) {
    const auto needless = asked.pause ? WriteResult::Outcome::exists : WriteResult::Outcome::missing;
    if (!result->done() && result->outcome != needless)
      return OperatorReply{
          .reason = fmt::format("The request may not be on record: {}. Send it again.", result->cause)};
    request.written = true;
    request.changed = result->done();
    if (request.changed) {
      reporter_.record({asked.pause ? Why::now_paused : Why::now_resumed},
                       {.kind = asked.pause ? "pause" : "resume",
                        .epoch = facts_.cluster_state().epoch(),
                        .cause = asked.by + " asked for it"});
    }
  }
  if (request.write) return std::nullopt;
  const bool overdue = step_.due_or_wake_at(request.deadline);
  if (!request.written) {
    if (view.settled()) {
      request.write = asked.pause ? ZnodeWrite::create(step_, view.pause, PauseRecord{asked.by, step_.date()},
                                                       ZnodeWrite::Lifetime::lasting)
                                  : ZnodeWrite::remove(step_, view.pause);
    } else if (overdue) {
      return OperatorReply{.reason = kNoEnsemble};
    }
    return std::nullopt;
  }
  std::string unaware = view.paused() == asked.pause ? "" : facts_.self.name();
  for (const NodeRecord* other : facts_.others()) {
    if (other->paused != asked.pause) unaware = other->name();
  }
  if (!unaware.empty() && !overdue) return std::nullopt;
  return pause_outcome(facts_, asked.pause, request.changed, unaware);
}

}  // namespace tanist::controller
