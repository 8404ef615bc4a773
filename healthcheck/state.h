#pragma once

#include <array>
#include <string_view>

namespace tanist::healthcheck {

enum class State {
  initializing,
  healthy,
  degraded,        // The service is alive, and is busy or turns new clients away.
  unhealthy,       // The service answered, and said no.
  not_responding,  // A probe timed out or could not connect.
  monitor_failed,  // A probe could not be run at all.
};

inline constexpr std::array kStates{State::initializing, State::healthy,        State::degraded,
                                    State::unhealthy,    State::not_responding, State::monitor_failed};

// The enumerator's name, as /status shows it.
constexpr std::string_view to_text(State state) {
  switch (state) {
    case State::initializing:
      return "initializing";
    case State::healthy:
      return "healthy";
    case State::degraded:
      return "degraded";
    case State::unhealthy:
      return "unhealthy";
    case State::not_responding:
      return "not_responding";
    case State::monitor_failed:
      break;
  }
  return "monitor_failed";
}

// A word of a later release reads as monitor_failed, which says that nothing is known.
constexpr State state_named(std::string_view word) {
  for (const State state : kStates) {
    if (word == to_text(state)) return state;
  }
  return State::monitor_failed;
}

}  // namespace tanist::healthcheck
