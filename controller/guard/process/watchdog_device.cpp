#include "controller/guard/process/watchdog_device.h"

#include <cstring>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <linux/watchdog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/log.h"

namespace tanist::controller {

namespace {

// The kernel's watchdog core goes by the flag, and stops a device without it at any close. The IPMI driver
// stands outside that core: it sets no flag, yet stops only after the magic character. Nothing short of a
// reset would show the same of an unknown driver.
bool outlives_its_holder(const watchdog_info& info) {
  const auto* name = reinterpret_cast<const char*>(info.identity);
  return (info.options & WDIOF_MAGICCLOSE) != 0 ||
         std::string_view(name, ::strnlen(name, sizeof info.identity)) == "IPMI";
}

}  // namespace

WatchdogFed WatchdogDevice::feed(const FeedWatchdog& order) {
  std::string failure = device_ ? "" : start(order.timeout);
  if (failure.empty() && ::write(device_.get(), ".", 1) != 1) failure = complaint("feed");
  if (!order.keep_open) device_ = UniqueFd();
  return {granted_, failure};
}

void WatchdogDevice::stop() {
  watchdog_info info{};
  // Asked first, so that a path to some other kind of file is never written to.
  const bool stopped = (device_ || open()) && ::ioctl(device_.get(), WDIOC_GETSUPPORT, &info) == 0 &&
                       ::write(device_.get(), "V", 1) == 1;
  if (!stopped && errno != ENOENT && errno != ENOTTY)
    log::error("If the watchdog runs, it will reset this host: {}.", complaint("stop"));
  device_ = UniqueFd();
}

bool WatchdogDevice::open() {
  device_ = UniqueFd(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  return static_cast<bool>(device_);
}

std::string WatchdogDevice::start(std::chrono::seconds timeout) {
  if (!open()) return complaint("open");
  watchdog_info info{};
  int seconds = static_cast<int>(timeout.count());
  std::string failure;
  if (::ioctl(device_.get(), WDIOC_GETSUPPORT, &info) != 0) {
    failure = complaint("query");
  } else if (!outlives_its_holder(info)) {
    failure = fmt::format("the watchdog {} would stop when the guard dies, as it has no magic close", path_);
  } else if (::ioctl(device_.get(), WDIOC_SETTIMEOUT, &seconds) != 0 &&
             ::ioctl(device_.get(), WDIOC_GETTIMEOUT, &seconds) != 0) {
    failure = complaint("set the timeout of");
  }
  granted_ = std::chrono::seconds(seconds);
  if (!failure.empty()) stop();
  return failure;
}

std::string WatchdogDevice::complaint(const char* verb) const {
  const std::string cause = std::generic_category().message(errno);
  return fmt::format("the guard cannot {} the watchdog {}: {}", verb, path_, cause);
}

}  // namespace tanist::controller
