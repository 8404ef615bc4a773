#include "controller/presets/postgresql/reading.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_split.h>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/start.h"

namespace tanist::controller::postgresql {
namespace {

// The views over these functions read catalogs, which may be locked.
constexpr const char* kReplicationQuery = R"(
  SELECT recovering,
         CASE WHEN recovering THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END,
         pg_last_wal_receive_lsn(), pg_size_bytes(current_setting('wal_segment_size')),
         startup.pid, startup.wait_event_type, startup.wait_event,
         receiver.pid, receiver.sender_host, receiver.sender_port, receiver.slot_name, receiver.received_tli,
         senders.*
  FROM pg_is_in_recovery() AS recovering
  LEFT JOIN pg_stat_get_activity(NULL) AS startup ON startup.backend_type = 'startup'
  LEFT JOIN pg_stat_get_wal_receiver() AS receiver ON receiver.status = 'streaming',
  (SELECT count(*), max(flush_lsn) FILTER (WHERE sync_state IN ('sync', 'quorum') AND sender.state = 'streaming'),
          string_agg(application_name, ',' ORDER BY application_name) FILTER (WHERE sync_state IN ('sync', 'quorum'))
   FROM pg_stat_get_wal_senders() AS sender JOIN pg_stat_get_activity(NULL) USING (pid)
   WHERE sender.state <> 'startup') AS senders)";

enum Column : std::uint8_t {
  recovering,
  applied_lsn,
  received_lsn,
  segment_bytes,
  startup_pid,
  wait_type,
  wait_event,
  receiver_pid,
  sender_host,
  sender_port,
  receiver_slot,
  received_timeline,
  sender_count,
  confirmed_lsn,
  confirmer_names,
};

Reading::Hold hold_of(const Row& row) {
  const std::string& event = row.at(wait_event);
  if (event == "RecoveryRetrieveRetryInterval" || event == "RecoveryWalStream")
    return Reading::Hold::awaits_wal;
  if (event == "RecoveryPause") return Reading::Hold::paused;
  if (event == "RecoveryApplyDelay") return Reading::Hold::delayed;
  const bool conflict = row.at(wait_type) == "Lock" || row.at(wait_type) == "BufferPin" ||
                        event.starts_with("RecoveryConflict");
  return conflict ? Reading::Hold::readers : Reading::Hold::none;
}

std::optional<std::int64_t> lsn_unless_null(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(parse_lsn(text));
}

}  // namespace

Connection& LocalSession::connection(const Deadline& deadline) {
  const Postmaster postmaster = running_postmaster(db_.data);
  if (std::exchange(instance_, postmaster.instance) != postmaster.instance) kept_.close();
  return kept_.get(local_login(db_.logins()), postmaster.socket, deadline);
}

Reading LocalSession::read(const Deadline& deadline) {
  const Row row = connection(deadline).row(deadline, kReplicationQuery);
  Reading reading{.in_recovery = row.at(recovering) == "t",
                  .applied = parse_lsn(row.at(applied_lsn)),
                  .received = lsn_unless_null(row.at(received_lsn)),
                  .segment_size = to_number(row.at(segment_bytes)),
                  .timelines = known_timelines(db_.data),
                  .startup = static_cast<pid_t>(to_number(row.at(startup_pid))),
                  .hold = hold_of(row),
                  .receiver = static_cast<pid_t>(to_number(row.at(receiver_pid))),
                  .senders = static_cast<int>(to_number(row.at(sender_count))),
                  .confirmed = lsn_unless_null(row.at(confirmed_lsn)),
                  .confirmers = absl::StrSplit(row.at(confirmer_names), ',', absl::SkipEmpty())};
  if (!reading.in_recovery) return reading;
  const std::optional<std::int64_t> pinned = pinned_timeline(db_.data);
  const auto is_beyond = [&](const Ancestry& known) { return pinned && known.tip().id > *pinned; };
  // One that is pinned for no reason would need a restart to follow the next active.
  const bool as_we_want = !pinned || is_beyond(reading.timelines.back());
  while (reading.timelines.size() > 1 && is_beyond(reading.timelines.back())) reading.timelines.pop_back();
  if (as_we_want && row.at(receiver_slot) == slot_name(db_.node) &&
      to_number(row.at(received_timeline)) == reading.timelines.back().tip().id) {
    reading.upstream =
        Endpoint{row.at(sender_host), static_cast<std::uint16_t>(to_number(row.at(sender_port)))};
  }
  return reading;
}

}  // namespace tanist::controller::postgresql
