#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/guard/logic/marker.h"
#include "controller/guard/logic/protocol.h"

namespace tanist::controller {

// The guard's lock, marker, settings and untold kills in state_dir. A thread of its own does all the waiting,
// so that a stalled disk never holds up a demotion. Writes wait for the lock. The marker need not survive a
// reboot, and nothing is synced.
class GuardFiles {
 public:
  // Gets what earlier guards left. It is called on the other thread, and never after destruction.
  using OnLocked = std::function<void(const std::optional<GuardMarker>&, const std::vector<Killed>&)>;

  GuardFiles(const std::string& state_dir, OnLocked on_locked);
  // Gives the writes a moment. The lock goes after them, or with the process.
  ~GuardFiles();
  GuardFiles(const GuardFiles&) = delete;
  GuardFiles& operator=(const GuardFiles&) = delete;

  void set_marker(std::optional<GuardMarker> armed_for);
  void save(GuardSettings settings);
  void keep_kill(Killed killed);
  void forget_kills();

 private:
  struct Worker;
  std::shared_ptr<Worker> worker_;
};

}  // namespace tanist::controller
