#include "controller/failover/election/poll_answerer.h"

#include "tanist/retry.h"

namespace tanist::controller {
namespace {

constexpr coordination::RetryPolicy kPollPauses{.first_pause = 1ms, .longest_pause = 50ms};

}  // namespace

void PollAnswerer::advance() {
  const std::optional<Poll>& poll = facts_.view.cluster_state().poll;
  if (!poll || !facts_.view.lock.exists() || facts_.service.may_be_active()) return;
  if (poll->id != poll_) {
    poll_ = poll->id;
    looks_ = 0;
    look_ = step_.observe();
  } else if (look_.take()) {
    answered_ = poll_;
    next_look_ = step_.now() + kPollPauses.pause(++looks_);
  }
  if (look_ || has_reached(facts_.service.seen().position, poll->target)) return;
  if (step_.due_or_wake_at(next_look_)) look_ = step_.observe();
}

}  // namespace tanist::controller
