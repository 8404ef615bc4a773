#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/settings.h"
#include "controller/state/state_directory.h"
#include "coordination/server/statistics.h"
#include "support/asio_fwd.h"

namespace tanist::controller {

// Connects the failover state machine to the world: the ensemble, the guard, the health checks, the
// fencers, HTTP and systemd. It decides nothing, and never blocks the loop.
class Sidecar {
 public:
  struct Wiring {
    std::optional<Endpoint> own_member;  // The client address of the ensemble member in this process.
    std::function<server::Statistics()> member_statistics;  // Of that member. Any thread may call it.
    // Reads the config file again, on a thread that may block. Absent when the file is refused.
    std::function<std::optional<config::Settings>()> read_settings;
    // Called once, when the role is given up and the session is closed.
    std::function<void(bool clean)> on_exit;
  };

  // `state` must outlive it. Throws std::runtime_error when the status port cannot be opened.
  Sidecar(asio::io_context& loop, const config::Settings& settings, StateDirectory& state, Wiring wiring);
  ~Sidecar();

  // Takes up changes to health checks, hooks, fencing, the failover section and the priority.
  void reload();
  // An active hands over first.
  void stop();

 private:
  class Driver;
  std::unique_ptr<Driver> driver_;
};

}  // namespace tanist::controller
