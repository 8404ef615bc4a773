#include "controller/guard/logic/watchdog_logic.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace tanist::controller {

std::optional<WatchdogOrder> WatchdogLogic::advance(Instant now, const std::optional<Arm>& grant) {
  wake_at_ = kNever;
  if (mode_ == config::WatchdogMode::off || awaiting_answer_) return std::nullopt;
  if (std::exchange(stop_due_, false)) {
    if (grant) wake_at_ = now;
    return StopWatchdog{};
  }
  if (!grant || unfit_) return std::nullopt;
  asked_ = config::watchdog_timeout(grant->lease);
  if (asked_ == 0s) {
    failure_ = fmt::format("a lease of {} is too short for a watchdog", to_text(grant->lease));
    return std::nullopt;
  }

  const Duration timeout = granted_.value_or(asked_);
  // The margin is for the device's clock, and for the time that an order takes.
  const Instant last_chance = grant->ends_at - grant->lease * 4 / 100 - timeout;
  // As late as a timer can be trusted to hit, so that a kill has its chance before the reset.
  const Instant last_feeding = last_chance - grant->lease * 3 / 100;
  if (now > last_chance || fed_at_ >= last_feeding) {
    if (!covers() && failure_.empty()) failure_ = "too little of the lease is left to start the watchdog";
    return std::nullopt;
  }
  // Each closing puts a line in the kernel's log, so those feedings are fewer.
  const bool keep_open = now + timeout <= last_chance;
  const Instant due = fed_at_ ? std::min(*fed_at_ + timeout / (keep_open ? 8 : 2), last_feeding) : now;
  if (now < due) {
    wake_at_ = due;
    return std::nullopt;
  }
  fed_at_ = now;
  awaiting_answer_ = true;
  return FeedWatchdog{asked_, keep_open};
}

void WatchdogLogic::on_fed(const WatchdogFed& fed) {
  awaiting_answer_ = false;
  failure_ = fed.failure;
  granted_.reset();
  if (!failure_.empty()) return;
  if (fed.granted > 0s && fed.granted <= asked_) {
    granted_ = fed.granted;
    return;
  }
  failure_ = fmt::format("the watchdog granted a timeout of {}s, and the lease allows at most {}s",
                         fed.granted.count(), asked_.count());
  unfit_ = stop_due_ = true;
}

void WatchdogLogic::on_disarmed() {
  stop_due_ = !std::exchange(unfit_, false) || stop_due_;
  granted_.reset();
  fed_at_.reset();
  failure_.clear();
}

}  // namespace tanist::controller
