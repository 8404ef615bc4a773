#pragma once

#include <optional>

#include "controller/failover/facts/action_deadline.h"
#include "controller/failover/phases/active_phase.h"

namespace tanist::controller {

// From the decision to step down until the lock may go.
//
// A demotion that fails is tried again under the lease for as long as nobody could take over, since to give
// up the lock would only get the service killed. Once a fit successor waits, the service is killed for it.
class Demotion {
 public:
  Demotion(Context& context, const Tenure& tenure, Reign::End end);

  // The last attempt, once there is no point in another.
  std::optional<ActionFinished> advance(Context& context, const Tenure& tenure, bool stopping);
  [[nodiscard]] const Reign::End& end() const { return end_; }

 private:
  Reign::End end_;
  Pending<ActionFinished> attempt_;
  ActionDeadline deadline_;
  bool killing_ = false;
  ActionFinished failure_;
  Instant failed_at_;
};

}  // namespace tanist::controller
