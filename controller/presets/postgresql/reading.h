#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/local_database.h"
#include "controller/presets/postgresql/timelines.h"

namespace tanist::controller::postgresql {

// What a server says of its replication.
struct Reading {
  // Why a standby does not replay just now.
  enum class Hold { none, awaits_wal, paused, delayed, readers };

  bool in_recovery = false;
  std::int64_t applied = 0;  // Replayed by a standby, or flushed by a primary.
  // Absent until a standby has replayed the log on its own disk, and asks for more.
  std::optional<std::int64_t> received;
  std::int64_t segment_size = 0;
  std::vector<Ancestry> timelines;  // That of its last checkpoint, and those that it may go on to.

  pid_t startup = 0;  // The process that replays.
  Hold hold{};
  pid_t receiver = 0;                // While it streams, from anybody.
  std::optional<Endpoint> upstream;  // While it streams the newest of those timelines, as we set it up to.

  int senders = 0;
  std::optional<std::int64_t> confirmed;  // As in Observation.
  std::vector<std::string> confirmers;    // As in ServerSetup.
};

// One thread's way to the local server.
class LocalSession {
 public:
  explicit LocalSession(const LocalDatabase& db) : db_(db) {}

  // Connects again if it must.
  Connection& connection(const Deadline& deadline);
  // Whether an earlier call gave up on an answer that has still not been taken.
  [[nodiscard]] bool waiting() const { return kept_.waiting() != nullptr; }
  void close() { kept_.close(); }
  Reading read(const Deadline& deadline);

 private:
  const LocalDatabase& db_;
  KeptConnection kept_;
  std::string instance_;
};

}  // namespace tanist::controller::postgresql
