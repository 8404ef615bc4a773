#pragma once

#include <optional>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Decides whether a standby should claim the lock now. It only orders the attempts: the final
// choice is made by whoever wins, after fencing.
class ClaimPolicy {
 public:
  ClaimPolicy(const Facts& facts, Step& step) : facts_(facts), step_(step) {}

  // Returns what blocks a claim, and nothing once it is time. The view must be settled, and the lock not this
  // session's.
  std::optional<Reason> advance(Instant registered_at);

 private:
  std::optional<Reason> await_founding(Instant registered_at);

  const Facts& facts_;
  Step& step_;
  std::optional<Instant> company_since_;
  std::optional<Position> position_;
};

}  // namespace tanist::controller
