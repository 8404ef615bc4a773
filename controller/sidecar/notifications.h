#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "config/settings.h"
#include "controller/model/status.h"
#include "support/alarm.h"
#include "support/process.h"

namespace tanist::controller {

// Beyond this, the oldest is dropped.
inline constexpr std::size_t kMaxWaitingNotifications = 64;

// Runs hooks.notify for each change of this node's role, of its health and of the active: in order, one at a
// time, and with nothing waiting for it. It belongs to its loop.
class Notifications {
 public:
  Notifications(asio::io_context& loop, const config::Hooks& hooks);

  void reconfigure(const config::Hooks& hooks);
  void explain_health(std::string why) { health_reason_ = std::move(why); }
  void observe(const Status& status);
  // Calls `done` once none is left to run, or after a moment.
  void finish(std::function<void()> done);

 private:
  void note(const char* event, std::string& known, const std::string& value, const std::string& reason,
            const Status& status);
  void run_next();

  asio::io_context& loop_;
  std::optional<Command> command_;
  Duration timeout_;
  std::string role_{role_word(Role::starting)};
  std::string health_{to_text(healthcheck::State::initializing)};
  std::string active_;
  std::string health_reason_;

  std::deque<Environment> waiting_;
  std::size_t dropped_ = 0;  // Since the last one that ran.
  std::optional<Process> running_;
  Alarm next_{loop_};
  Alarm exit_timer_{loop_};
  std::function<void()> on_finished_;
};

}  // namespace tanist::controller
