#pragma once

#include <optional>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"

namespace tanist::controller {

// What an active does about ill health. It moves the role only where that gains something, and never for a
// service that is merely busy before health.grace is over and the mild remedy has been tried.
class HealthPolicy {
 public:
  enum class Verdict {
    stay,
    hand_over,  // The service still answers, so the move can be made with no loss.
    step_down,
    promote_again,  // It is well again, and nothing can tell whether it restarted as a standby meanwhile.
  };

  HealthPolicy(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  // Call it on each step while serving with no handover under way. It explains a decision to stay.
  Verdict advance(const ClusterState& state);
  // Call it on the other steps while serving.
  void watch_for_restart();
  void on_handover_failed(Instant now) { retry_.failed(now); }

 private:
  bool remedy_has_failed(const ClusterState& state);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::optional<Instant> unwell_since_;
  std::optional<Instant> busy_since_;
  Pending<ActionFinished> remedy_;
  std::optional<Instant> remedied_at_;
  bool may_have_restarted_ = false;
  BackOff retry_;
};

}  // namespace tanist::controller
