#pragma once

#include <string>
#include <utility>

#include "controller/guard/logic/watchdog_logic.h"
#include "support/spawn.h"

namespace tanist::controller {

// A Linux watchdog device. Once fed it runs until stop(), whatever becomes of this object or process.
class WatchdogDevice {
 public:
  explicit WatchdogDevice(std::string path) : path_(std::move(path)) {}

  WatchdogFed feed(const FeedWatchdog& order);
  void stop();

 private:
  bool open();
  std::string start(std::chrono::seconds timeout);
  [[nodiscard]] std::string complaint(const char* verb) const;

  std::string path_;
  UniqueFd device_;
  std::chrono::seconds granted_{};
};

}  // namespace tanist::controller
