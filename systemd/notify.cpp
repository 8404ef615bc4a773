#include "systemd/notify.h"

#include <condition_variable>
#include <mutex>
#include <string>
#include <utility>

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include "support/background.h"
#include "support/log.h"

namespace tanist::systemd {
namespace {

// systemd drops a message of more than 4096 bytes.
constexpr std::size_t kMaxStatusBytes = 1024;
constexpr Duration kFarewellPatience = 200ms;

// systemd ignores a status that is not UTF-8, so the cut falls between characters.
std::string status_line(std::string_view text) {
  std::string line = log::one_line(text);
  std::size_t size = std::min(line.size(), kMaxStatusBytes);
  while (size > 0 && (static_cast<unsigned char>(line[size]) & 0xC0) == 0x80) --size;
  line.resize(size);
  return line;
}

}  // namespace

// sd_notify() blocks while the manager's queue is full, so a thread calls it. That thread shares the
// outbox and is never joined.
class Notifier::Outbox {
 public:
  // Each is a whole message, or empty. They are sent in this order.
  struct News {
    std::string status;
    std::string reloading;
    std::string ready;
    std::string stopping;
    std::string ping;

    bool operator==(const News&) const = default;
  };

  template <typename Change>
  void put(Change change) {
    const std::lock_guard lock(mutex_);
    change(unsent_);
    changed_.notify_all();
  }

  void deliver_until_closed() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return closed_ || unsent_ != News{}; });
      if (unsent_ == News{}) break;
      const News news = std::exchange(unsent_, {});
      lock.unlock();
      for (const std::string* message :
           {&news.status, &news.reloading, &news.ready, &news.stopping, &news.ping}) {
        if (!message->empty()) sd_notify(0, message->c_str());
      }
      lock.lock();
    }
    drained_ = true;
    changed_.notify_all();
  }

  void close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, kFarewellPatience, [this] { return drained_; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  News unsent_;
  bool closed_ = false;
  bool drained_ = false;
};

Notifier::Notifier() : outbox_(std::make_shared<Outbox>()) {
  std::uint64_t micros = 0;
  if (sd_watchdog_enabled(0, &micros) > 0) watchdog_interval_ = std::chrono::microseconds(micros / 2);
  run_in_background([outbox = outbox_] { outbox->deliver_until_closed(); });
}

Notifier::~Notifier() { outbox_->close(); }

void Notifier::ready() {
  outbox_->put([](Outbox::News& news) { news.ready = "READY=1"; });
}

void Notifier::reloading() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  outbox_->put(
      [&](Outbox::News& news) { news.reloading = fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now / 1us); });
}

void Notifier::stopping() {
  outbox_->put([](Outbox::News& news) { news.stopping = "STOPPING=1"; });
}

void Notifier::status(std::string_view text) {
  if (text == last_status_) return;
  last_status_ = text;
  outbox_->put([&](Outbox::News& news) { news.status = "STATUS=" + status_line(text); });
}

std::optional<Duration> Notifier::watchdog_interval() const { return watchdog_interval_; }

void Notifier::ping_watchdog() {
  outbox_->put([](Outbox::News& news) { news.ping = "WATCHDOG=1"; });
}

}  // namespace tanist::systemd
