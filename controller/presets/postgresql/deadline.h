#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string_view>

#include "support/time.h"

namespace tanist::controller::postgresql {

// Why a job failed, as a clause.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// How long a job on a Worker may go on. Whatever waits does so through this, and throws Failure once the
// job is cancelled or out of time. Copies are cancelled together, from any thread.
class Deadline {
 public:
  Deadline() = default;  // With no deadline.

  [[nodiscard]] Deadline at_most(Duration span) const;
  void cancel() const { *cancelled_ = true; }
  [[nodiscard]] bool cancelled() const { return *cancelled_; }

  // `what` completes "time ran out while waiting for ...".
  void check(std::string_view what) const;
  void await(int descriptor, short events, std::string_view what) const;
  void until(const std::function<bool()>& condition, std::string_view what) const;
  // False if the condition did not come true within the span.
  bool within(Duration span, const std::function<bool()>& condition, std::string_view what) const;

 private:
  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
  Instant overrun_ = kNever;
};

inline Instant now() { return Clock::now(); }

}  // namespace tanist::controller::postgresql
