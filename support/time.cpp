#include "support/time.h"

#include <ctime>

#include <fmt/core.h>

namespace tanist {

Instant Clock::now() noexcept {
  timespec reading{};
  ::clock_gettime(CLOCK_BOOTTIME, &reading);
  return Instant(std::chrono::seconds(reading.tv_sec) + Duration(reading.tv_nsec));
}

std::string to_text(Duration duration) {
  const std::int64_t millis = to_millis(duration);
  if (millis < 1000) return fmt::format("{}ms", millis);
  return fmt::format("{}s", static_cast<double>(millis) / 1000);
}

}  // namespace tanist
