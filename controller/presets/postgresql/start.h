#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "controller/presets/postgresql/local_database.h"

// Starting a server that is stopped. The caller is in charge of the site. Each start returns once the server
// has taken the directory, which is before it takes clients.
namespace tanist::controller::postgresql {

// A setting in which a hot standby may not be below its primary, and how pg_controldata labels the primary's.
struct Limit {
  const char* setting;
  const char* label;
};

inline constexpr std::array<Limit, 5> kLimits{{{"max_connections", "max_connections setting"},
                                               {"max_worker_processes", "max_worker_processes setting"},
                                               {"max_wal_senders", "max_wal_senders setting"},
                                               {"max_prepared_transactions", "max_prepared_xacts setting"},
                                               {"max_locks_per_transaction", "max_locks_per_xact setting"}}};

// Each stops a standby's replay, and a promotion there drops all that came after. A primary ignores them, so
// they outlive the restore that needed them.
inline constexpr std::array kRecoveryTargets{"recovery_target", "recovery_target_lsn", "recovery_target_name",
                                             "recovery_target_time", "recovery_target_xid"};

// With no `timeline`, it makes for the latest that it hears of.
void start_standby(LocalDatabase& db, std::optional<std::int64_t> timeline, const Deadline& deadline);
// For when no active is known. It keeps off later timelines, whose WAL from the archive would go on top of
// whatever it has beyond their fork.
void start_standby_on_own_timeline(LocalDatabase& db, const Deadline& deadline);
void start_primary(LocalDatabase& db, const Deadline& deadline);

// The timeline that a running standby was told to keep to.
std::optional<std::int64_t> pinned_timeline(const DataDirectory& data);
// Whether it is, or was until we started it, a primary which no sidecar had looked after.
bool was_primary(const DataDirectory& data);
// Whether it last ran as a primary, however that ended, and has been pointed at no upstream since.
bool ran_as_primary(const DataDirectory& data);

// Replays the log of a stopped server to its end, on its own timeline, and writes a checkpoint there.
void finish_recovery(const LocalDatabase& db, const Deadline& deadline);

}  // namespace tanist::controller::postgresql
