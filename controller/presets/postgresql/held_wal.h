#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "controller/presets/postgresql/local_database.h"
#include "controller/presets/postgresql/wal.h"

namespace tanist::controller::postgresql {

// How far a replay of the data directory would get by itself.
struct WalEnd {
  Ancestry ancestry;
  std::int64_t lsn = 0;
  // Otherwise it is a clone or a rewind that needs more WAL before it can open, and `lsn` is only the least.
  bool consistent = false;
};

// Reads that from pg_control and the WAL, for a server that is stopped, will not open, or has yet to replay.
// Each call goes on from the last, so make a new one when the server restarts.
class HeldWal {
 public:
  explicit HeldWal(const LocalDatabase& db) : db_(db) {}

  // Absent if that takes longer than `span`.
  std::optional<WalEnd> read(Duration span, const Deadline& deadline);

 private:
  void begin(const Deadline& deadline);

  const LocalDatabase& db_;
  std::vector<Timeline> known_;
  std::vector<WalScan> scans_;  // One for each timeline on which the log may end, the newest last.
  std::int64_t least_lsn_ = 0;  // Of the changes that are in the data files, as is the timeline.
  std::int64_t least_timeline_ = 0;
  bool from_backup_ = false;
};

// However long it takes.
WalEnd find_wal_end(const LocalDatabase& db, const Deadline& deadline);

}  // namespace tanist::controller::postgresql
