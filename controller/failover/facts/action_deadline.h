#pragma once

#include <algorithm>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Bounds an action that is awaited under the lock. Each report of progress starts the count again.
class ActionDeadline {
 public:
  ActionDeadline(const Facts& facts, Step& step) : facts_(facts), step_(step) {}

  // The guard times a task and its two looking hooks out by itself. This is for what even that cannot end.
  static Duration allowance(const config::Settings& settings, Duration lease) {
    return 3 * settings.hooks.timeout + lease;
  }

  // Like Pending::take(), but an action that is overdue ends as failed.
  std::optional<ActionFinished> take(Pending<ActionFinished>& action) {
    if (!action) return std::nullopt;
    if (action.answered()) return action.take();
    if (std::exchange(id_, action.id()) != id_) began_at_ = step_.now();
    const Duration limit = allowance(*facts_.settings, facts_.lease_length());
    if (!step_.due_or_wake_at(std::max(began_at_, facts_.service.progressed_at(id_)) + limit))
      return std::nullopt;
    action = {};
    return ActionFinished{.id = id_, .detail = "it made no progress for " + to_text(limit)};
  }

 private:
  const Facts& facts_;
  Step& step_;
  std::uint64_t id_ = 0;
  Instant began_at_;
};

}  // namespace tanist::controller
