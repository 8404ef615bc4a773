#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "config/settings.h"
#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/data_directory.h"
#include "controller/presets/postgresql/deadline.h"
#include "controller/presets/postgresql/settings.h"
#include "controller/presets/postgresql/worker.h"
#include "controller/services/service.h"
#include "support/spawn.h"

namespace tanist::controller::postgresql {

// How far a rewind or a clone has come. It is kept in the state directory, since pg_rewind deletes what it
// does not know.
class Journal {
 public:
  enum class Stage {
    none,
    prepared,  // The log has a checkpoint of our own making, so the server must not start again as it is.
    writing,   // If pg_rewind is not running, the directory is beyond repair.
    cloning,   // The directory has no pg_control, and all else in it is ours to delete.
  };

  // Opens the file at once, as the sidecar's user.
  Journal(const std::string& state_dir, const DataDirectory& data);

  // What was noted of a directory that has since been replaced does not count.
  [[nodiscard]] Stage stage() const;
  void note(Stage stage) const;
  // For a directory that has a pg_control, however it came by it.
  void end_cloning() const;

 private:
  [[nodiscard]] std::string entry(Stage stage) const;
  [[nodiscard]] Stage noted() const;

  std::string path_;
  UniqueFd file_;
  const DataDirectory& data_;
};

// What the preset's threads share.
class LocalDatabase {
 public:
  explicit LocalDatabase(const ServiceSettings& service);

  void reload(const ServiceSettings& service);
  // `settings`, with the users and passwords as last loaded.
  [[nodiscard]] Settings logins() const;
  [[nodiscard]] bool has_data() const {
    return data.has("PG_VERSION") && journal.stage() != Journal::Stage::cloning;
  }
  [[nodiscard]] std::int64_t max_saved_bytes() const;

  // Held by whoever starts the server or changes its files. Stopping it needs no permission.
  [[nodiscard]] std::unique_lock<std::mutex> lock_data_dir(const Deadline& deadline);
  [[nodiscard]] std::unique_lock<std::mutex> try_to_lock_data_dir() {
    return {data_dir_mutex_, std::try_to_lock};
  }

  // For Observation::activity.
  [[nodiscard]] std::string activity() const;
  void set_activity(std::string activity);
  // For Observation::saved.
  [[nodiscard]] std::optional<SavedData> saved() const;
  void set_saved(SavedData saved);

  const Settings settings;  // Less the users and the passwords, which a reload may change.
  const std::string state_dir;
  const std::string cluster;
  const std::string node;
  const Endpoint address;
  const DataDirectory data;
  const Journal journal;
  Worker saver;  // The data directory's owner may have no way into the state directory.
  // Where the server reads its password for replication. No backup of the data directory copies it.
  const DataDirectory secrets;

  // From the latest review of the server.
  std::atomic<bool> own_standby_names = false;
  std::atomic<bool> limits_suffice = false;  // Its configured ones would do for a standby. A start resets it.
  // A rewind removes its postmaster.pid, and leaves the lock on its socket.
  mutable std::atomic<pid_t> dead_postmaster = 0;

 private:
  std::mutex data_dir_mutex_;
  mutable std::mutex mutex_;  // For all below.
  config::Preset logins_;
  std::int64_t max_saved_bytes_ = 0;
  std::string activity_;
  std::optional<SavedData> saved_;
};

}  // namespace tanist::controller::postgresql
