#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/step/step.h"
#include "controller/model/lease.h"

namespace tanist::controller {

// How long the checks may take to pass a service that is well again.
inline Duration time_to_recover(const healthcheck::Settings& health) {
  return health.timeout + (health.rise + 1) * health.interval;
}

// What this node knows of its own service, from the guard and the health monitor.
class LocalService {
 public:
  void on(const Observed& report) { note(report.observation); }
  void on(const ActionFinished& report);
  void on(const HealthChanged& change) { checks_ = change; }
  void on(Instant now, const Progressed& report) { progress_ = {report.id, now}; }
  // Weighs the checks against the looks. Call it on each step, after the event.
  void assess(Step& step, const config::Settings& settings);

  void arm(Step& step, Epoch epoch, const Lease& lease);
  // Tells an armed guard of a renewal that it has not heard of.
  void extend(Step& step, const Lease& lease);
  Pending<ActionFinished> demote(Step& step, Epoch epoch, Action how = Action::demote);
  // It has failed a check that only the active runs, so as a standby it would at once seem well again.
  void remember_illness(Instant now, const std::string& detail) { illness_ = {now, detail}; }
  // Ends the grant with no demotion. The guard hears of it by HandsOff.
  void let_go() { grant_.reset(); }
  // Another hand may change the role, so only a look can tell it.
  void distrust_last_demotion() { seen_inactive_ &= seen_.role != ServiceRole::unknown; }

  // Whether the guard has reported at all.
  [[nodiscard]] bool known() const { return known_; }
  [[nodiscard]] const Observation& seen() const { return seen_; }
  [[nodiscard]] const HealthChanged& health() const { return health_; }
  [[nodiscard]] bool healthy() const { return health_.state == healthcheck::State::healthy; }
  // It passes its checks or is only degraded, whatever ails its resources.
  [[nodiscard]] bool shows_life() const;
  // These four outlast a look that tells nothing.
  [[nodiscard]] const std::string& instance() const { return instance_; }
  [[nodiscard]] const std::string& fingerprint() const { return fingerprint_; }
  [[nodiscard]] Duration overrun() const { return overrun_; }
  [[nodiscard]] bool holds_resources() const { return holds_resources_; }
  // It holds more than it has applied, and has applied nothing for failover.max_delay.
  [[nodiscard]] bool replay_stalled() const { return replay_stalled_; }
  [[nodiscard]] Instant progressed_at(std::uint64_t action) const {
    return progress_.first == action ? progress_.second : Instant::min();
  }
  // What keeps it from serving, as a predicate: "is loading its data".
  [[nodiscard]] std::optional<std::string> why_not_serving() const;

  // From a grant until a demotion is confirmed.
  [[nodiscard]] bool armed() const { return grant_.has_value(); }
  [[nodiscard]] bool armed_for(Epoch epoch) const { return grant_ && grant_->epoch == epoch; }
  // True unless there is evidence that it is not.
  [[nodiscard]] bool may_be_active() const { return armed() || !seen_inactive_; }
  // There is evidence that it is running, and none that it has stopped being the active.
  [[nodiscard]] bool may_take_writes() const;
  // Every sign is of a crash. That is no confirmation, so it must still be fenced.
  [[nodiscard]] bool seems_dead() const { return seen_.port_refused && !healthy(); }
  [[nodiscard]] bool demoting() const { return demotion_ != 0; }
  // Why the last demotion failed, unless a later one succeeded.
  [[nodiscard]] const std::optional<std::string>& demotion_failure() const { return demotion_failure_; }

 private:
  void note(const Observation& observation);

  bool known_ = false;
  Observation seen_;
  std::string instance_;
  std::string fingerprint_;
  Duration overrun_{};
  bool holds_resources_ = false;
  HealthChanged checks_;
  HealthChanged health_;
  std::optional<HealthChanged> strain_;  // The latest that a look showed, until the checks have caught up.
  Instant strained_at_;
  std::optional<std::int64_t> applied_;
  Instant applied_at_;
  bool replay_stalled_ = false;
  std::pair<std::uint64_t, Instant> progress_;
  std::optional<std::pair<Instant, std::string>> illness_;
  std::optional<Arm> grant_;
  bool seen_inactive_ = false;
  std::uint64_t demotion_ = 0;
  std::optional<std::string> demotion_failure_;
};

}  // namespace tanist::controller
