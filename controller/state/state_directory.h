#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "controller/model/records.h"
#include "support/spawn.h"

namespace tanist::controller {

// What a sidecar keeps on its own disk. It holds a lock on the directory for as long as it lives.
class StateDirectory {
 public:
  // Creates what is missing. Throws std::runtime_error, worded for the operator, when another
  // sidecar has the directory or the file in it cannot be read.
  StateDirectory(const std::string& directory, const std::string& cluster);
  // Makes one last attempt at what is unwritten, so it blocks.
  ~StateDirectory();
  StateDirectory(const StateDirectory&) = delete;
  StateDirectory& operator=(const StateDirectory&) = delete;

  // As they were at the start.
  [[nodiscard]] const std::string& installation_id() const { return state_.installation_id; }
  [[nodiscard]] const std::optional<PersistedState>& persisted() const { return state_.persisted; }

  // Does not wait. A thread replaces the file atomically and durably, and tries until it has succeeded.
  void remember(const PersistedState& memory);

 private:
  void load();
  void save(const StateFile& state) const;
  [[nodiscard]] bool try_to_save(const PersistedState& memory) const;
  void keep_saving();

  std::string directory_;
  std::string file_;
  UniqueFd lock_;
  StateFile state_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<PersistedState> unwritten_;
  bool closing_ = false;
  std::thread writer_;
};

// Why a state file could not be written there now, as a clause. It writes a little, so it may block, but it
// syncs nothing. Of a sync that fails or hangs it knows only from this process's own StateDirectory.
std::optional<std::string> state_directory_trouble(const std::string& directory);

}  // namespace tanist::controller
