#pragma once

#include "controller/failover/step/step.h"
#include "tanist/retry.h"

namespace tanist::controller {

// Spaces out the attempts at something that keeps failing. Failures long past do not count.
class BackOff {
 public:
  void failed(Instant now) {
    if (now > until_ + kMemory) failures_ = 0;
    until_ = now + kPolicy.pause(++failures_);
  }

  void reset() { *this = {}; }
  [[nodiscard]] bool over_or_wake(Step& step) const { return step.due_or_wake_at(until_); }

 private:
  static constexpr coordination::RetryPolicy kPolicy{.first_pause = 500ms, .longest_pause = 8s};
  static constexpr Duration kMemory = 1min;

  int failures_ = 0;
  Instant until_ = Instant::min();
};

}  // namespace tanist::controller
