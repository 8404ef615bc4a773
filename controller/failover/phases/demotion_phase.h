#pragma once

#include <optional>

#include "controller/failover/facts/action_deadline.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/phases/active_phase.h"

namespace tanist::controller {

// From the decision to step down until the lock may go.
//
// A demotion that fails is tried again under the lease for as long as nobody could take over, since to give
// up the lock would only get the service killed. Once a fit successor waits, the service is killed for it.
class DemotionPhase {
 public:
  DemotionPhase(const Facts& facts, Step& step, Reporter& reporter, LocalService& service,
                const LockHolder& lock_holder, ActivePhase::End end);

  // The last attempt, once there is no point in another.
  std::optional<ActionFinished> advance(const LockHolder& lock_holder, bool stopping);
  [[nodiscard]] const ActivePhase::End& end() const { return end_; }

 private:
  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  LocalService& service_;
  ActivePhase::End end_;
  Pending<ActionFinished> attempt_;
  ActionDeadline deadline_{facts_, step_};
  bool killing_ = false;
  ActionFinished failure_;
  Instant failed_at_;
};

}  // namespace tanist::controller
