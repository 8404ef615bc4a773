#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controller/services/postgresql/connection.h"
#include "controller/services/postgresql/postmaster.h"
#include "controller/services/postgresql/site.h"
#include "controller/services/postgresql/timelines.h"

namespace tanist::controller::postgresql {

// What a server says of its replication.
struct Reading {
  bool in_recovery = false;
  std::int64_t applied = 0;  // Replayed by a standby, or flushed by a primary.
  std::int64_t received = 0;
  std::int64_t segment_size = 0;
  int senders = 0;
  pid_t startup = 0;  // The process that replays.
  // Until a standby has replayed the log on its own disk, it tells less than it holds.
  bool settled = true;
  bool awaits_log = false;
  std::vector<Ancestry> timelines;
  bool streaming = false;            // From anybody.
  std::optional<Endpoint> upstream;  // While it streams the newest of those, as we set it up to.
};

// One thread's way to the local server.
class LocalSession {
 public:
  explicit LocalSession(const Site& site) : site_(site) {}

  // Connects again if it must.
  Connection& connection(const Patience& patience);
  Reading read(const Patience& patience);
  // It answers whenever the postmaster can be found, if only from the server's files.
  Observation observe(const Postmaster& postmaster, const Patience& patience);

 private:
  const Site& site_;
  std::optional<Connection> connection_;
  pid_t settled_startup_ = 0;
  std::string trouble_;  // The last that was logged.
};

}  // namespace tanist::controller::postgresql
