#include "healthcheck/counter.h"

#include <algorithm>

namespace tanist::healthcheck {
namespace {

State state_after(Outcome failure) {
  if (failure == Outcome::failed) return State::unhealthy;
  return failure == Outcome::not_responding ? State::not_responding : State::monitor_failed;
}

}  // namespace

void Counter::set_thresholds(int rise, int fall) {
  rise_ = rise;
  fall_ = fall;
}

void Counter::record(Outcome outcome) {
  if (outcome == Outcome::passed) {
    failures_ = misses_ = 0;
    if (state_ == State::healthy) return;
    if (state_ == State::initializing || ++passes_ >= rise_) state_ = State::healthy;
    return;
  }
  passes_ = 0;
  misses_ = std::min(misses_ + 1, fall_);
  const bool up = state_ == State::healthy || state_ == State::initializing;
  if (outcome == Outcome::refused || outcome == Outcome::busy) {
    failures_ = 0;
    refused_ = outcome == Outcome::refused;
    if (!up || misses_ == fall_) state_ = State::degraded;
  } else if ((!up && state_ != State::degraded) || ++failures_ >= fall_) {
    state_ = state_after(outcome);
  } else if (misses_ == fall_) {
    state_ = State::degraded;  // Some of the rounds were answered.
  }
}

void Counter::record_death() {
  passes_ = 0;
  state_ = State::not_responding;
}

}  // namespace tanist::healthcheck
