#include "controller/presets/postgresql/deadline.h"

#include <algorithm>
#include <thread>

#include <fmt/core.h>
#include <poll.h>

namespace tanist::controller::postgresql {
namespace {

// Waits lie in the path of an outage, so they begin short.
constexpr Duration kShortestPause = 1ms;
constexpr Duration kLongestPause = 10ms;
constexpr int kPausesInAWait = 20;
constexpr int kPollSliceMillis = 2;

}  // namespace

Deadline Deadline::at_most(Duration span) const {
  Deadline shorter = *this;
  shorter.overrun_ = std::min(overrun_, now() + span);
  return shorter;
}

void Deadline::check(std::string_view what) const {
  if (cancelled()) throw Failure("it was cut short");
  if (now() >= overrun_) throw Failure(fmt::format("time ran out while waiting for {}", what));
}

void Deadline::await(int descriptor, short events, std::string_view what) const {
  pollfd request{.fd = descriptor, .events = events};
  do {
    check(what);
  } while (::poll(&request, 1, kPollSliceMillis) <= 0);
}

void Deadline::until(const std::function<bool()>& condition, std::string_view what) const {
  for (const Instant began = now(); !condition();) {
    check(what);
    std::this_thread::sleep_for(std::clamp((now() - began) / kPausesInAWait, kShortestPause, kLongestPause));
  }
}

bool Deadline::within(Duration span, const std::function<bool()>& condition, std::string_view what) const {
  const Instant end = now() + span;
  bool met = false;
  until(
      [&] {
        met = condition();
        return met || now() >= end;
      },
      what);
  return met;
}

}  // namespace tanist::controller::postgresql
