#pragma once

#include "healthcheck/probe.h"
#include "healthcheck/state.h"

namespace tanist::healthcheck {

// Turns the outcomes of rounds into a state. A service goes down after `fall` failures in a row, of
// whatever kinds, and while it is down the latest failure names the state. It comes back after `rise`
// passes in a row, except that one pass ends `initializing`. An answer that only proves life is no failure:
// `fall` rounds with no pass and some such answer make it degraded.
class Counter {
 public:
  Counter(int rise, int fall) : rise_(rise), fall_(fall) {}

  // The run counted so far stands, and is judged anew at the next outcome.
  void set_thresholds(int rise, int fall);
  void record(Outcome outcome);
  void record_death();

  [[nodiscard]] State state() const { return state_; }
  // It is degraded, and was last seen to refuse us and not to be busy.
  [[nodiscard]] bool refused() const { return state_ == State::degraded && refused_; }

 private:
  int rise_;
  int fall_;
  int passes_ = 0;
  int failures_ = 0;
  int misses_ = 0;  // Rounds since the last pass.
  bool refused_ = false;
  State state_ = State::initializing;
};

}  // namespace tanist::healthcheck
