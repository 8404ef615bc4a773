#pragma once

#include <optional>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Decides whether a standby should claim the lock now. It only orders the attempts: the final
// choice is made by whoever wins, after fencing.
class ClaimPolicy {
 public:
  // Why not to claim. The view must be settled, and the lock not this session's.
  std::optional<Reason> blocker(Facts& facts, Instant registered_at);

 private:
  std::optional<Reason> founding_blocker(Facts& facts, Instant registered_at);

  std::optional<Instant> company_since_;
  std::optional<Position> position_;
};

}  // namespace tanist::controller
