#pragma once

#include <chrono>
#include <string>

namespace tanist {

using Duration = std::chrono::nanoseconds;

// Time since boot. Unlike std::chrono::steady_clock it runs while the host is suspended, as the clocks of
// the other hosts do, so a lease does not outlast a suspend.
struct Clock {
  using duration = Duration;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;

  static time_point now() noexcept;
};

// It means the same in every process of one host.
using Instant = Clock::time_point;
using namespace std::chrono_literals;

inline constexpr Instant kNever = Instant::max();

constexpr std::int64_t to_millis(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

// As a config file would spell it: "250ms", "4s", "1.5s".
std::string to_text(Duration duration);

}  // namespace tanist
