#pragma once

#include <optional>

#include "controller/failover/election/ranking.h"
#include "controller/failover/facts/delay_meter.h"
#include "controller/failover/replication/standby_reconciler.h"
#include "controller/failover/store/node_presence.h"
#include "controller/model/forecast.h"

namespace tanist::controller {

// Tells the doctor what this node would do if the active were lost now. It asks the election's own rules.
class Forecaster {
 public:
  Forecaster(const Facts& facts, const Reporter& reporter, const NodePresence& presence,
             const StandbyReconciler& reconciler)
      : facts_(facts), reporter_(reporter), presence_(presence), reconciler_(reconciler) {}

  // Call it on each step.
  void watch_active();
  void note_failed_promotion(const Reason& failure);
  void forget_failed_promotion() { failed_promotion_.reset(); }

  [[nodiscard]] FailoverForecast forecast() const;

 private:
  [[nodiscard]] std::optional<Reason> obstacle_to_succeeding(const Ranking& ranking) const;
  [[nodiscard]] std::optional<Reason> weakness(const Breadcrumb& active) const;

  const Facts& facts_;
  const Reporter& reporter_;
  const NodePresence& presence_;
  const StandbyReconciler& reconciler_;
  DelayMeter delay_;
  std::optional<Reason> failed_promotion_;
  Instant failed_promotion_at_;
};

}  // namespace tanist::controller
