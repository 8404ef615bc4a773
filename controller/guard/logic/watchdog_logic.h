#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>

#include "config/settings.h"
#include "controller/model/guard_messages.h"

namespace tanist::controller {

// Starts the device if need be, and feeds it. Answered at once by WatchdogFed.
struct FeedWatchdog {
  std::chrono::seconds timeout{};
  bool keep_open = false;
};
struct StopWatchdog {};
using WatchdogOrder = std::variant<FeedWatchdog, StopWatchdog>;

struct WatchdogFed {
  std::chrono::seconds granted{};
  std::string failure;  // A clause. Empty when it was fed.
};

// Says when to feed the watchdog device. It does no I/O and reads no clock.
//
// Invariant: from the first feeding until on_disarmed(), the device is due before the grant's lease ends,
// whenever the guard freezes or dies.
//
// Linux also feeds a device when its holder dies. A guard that freezes and is killed later thus gains up to
// two timeouts, so it keeps the device open only while two of them fit.
class WatchdogLogic {
 public:
  void set_mode(config::WatchdogMode mode) { mode_ = mode; }
  [[nodiscard]] std::optional<WatchdogOrder> advance(Instant now, const std::optional<Arm>& grant);
  void on_fed(const WatchdogFed& fed);
  // Also stops a device that an earlier guard left running.
  void on_disarmed();

  [[nodiscard]] Instant wake_at() const { return wake_at_; }
  [[nodiscard]] bool awaiting_answer() const { return awaiting_answer_; }
  [[nodiscard]] bool covers() const { return granted_.has_value(); }
  // Why it does not, once that is known.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] bool forbids_active() const { return mode_ == config::WatchdogMode::required && !covers(); }

 private:
  config::WatchdogMode mode_ = config::WatchdogMode::off;
  std::chrono::seconds asked_{};
  std::optional<std::chrono::seconds> granted_;
  std::string failure_;
  std::optional<Instant> fed_at_;
  Instant wake_at_ = kNever;
  bool awaiting_answer_ = false;
  bool unfit_ = false;  // Not worth another try under this grant.
  bool stop_due_ = false;
};

}  // namespace tanist::controller
