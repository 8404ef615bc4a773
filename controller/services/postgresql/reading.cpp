#include "controller/services/postgresql/reading.h"

#include <algorithm>
#include <utility>

#include "controller/services/postgresql/programs.h"
#include "controller/services/postgresql/replication.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr const char* kReplicationQuery = R"(
  SELECT recovering,
         CASE WHEN recovering THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END,
         pg_last_wal_receive_lsn(), pg_size_bytes(current_setting('wal_segment_size')),
         startup.pid, startup.wait_event,
         receiver.sender_host, receiver.sender_port, receiver.slot_name, receiver.received_tli,
         (SELECT count(*) FROM pg_stat_get_wal_senders())
  FROM pg_is_in_recovery() AS recovering
  LEFT JOIN pg_stat_get_activity(NULL) AS startup ON startup.backend_type = 'startup'
  LEFT JOIN pg_stat_get_wal_receiver() AS receiver ON receiver.status = 'streaming')";

// A promotion removes standby.signal before the server takes a write.
ServiceRole role_by_files(const Postmaster& postmaster, const DataDirectory& data) {
  const bool starting = postmaster.status.empty() || postmaster.status == "starting";
  const bool recovering = starting || data.control().state != Control::State::in_production;
  return recovering && data.has(kStandbySignal) ? ServiceRole::standby : ServiceRole::active;
}

}  // namespace

Connection& LocalSession::connection(const Patience& patience) {
  if (connection_ && connection_->usable()) return *connection_;
  connection_.reset();
  const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
  if (!postmaster) throw Failure("PostgreSQL has stopped, and its log says why");
  return connection_.emplace(site_.credentials(), postmaster->socket, patience);
}

Reading LocalSession::read(const Patience& patience) {
  const Row row = connection(patience).row(patience, kReplicationQuery);
  Reading reading{.in_recovery = row.at(0) == "t",
                  .applied = parse_lsn(row.at(1)),
                  .received = parse_lsn(row.at(2)),
                  .segment_size = to_number(row.at(3)),
                  .senders = static_cast<int>(to_number(row.at(10))),
                  .startup = static_cast<pid_t>(to_number(row.at(4))),
                  .timelines = known_timelines(site_.data)};
  if (!reading.in_recovery) return reading;
  // It asks its upstream for more, or waits, only when its own log has run out.
  if (!row.at(2).empty() || row.at(5) == "RecoveryRetrieveRetryInterval") settled_startup_ = reading.startup;
  reading.settled = reading.startup == settled_startup_ && reading.startup != 0;
  reading.awaits_log = row.at(5) == "RecoveryRetrieveRetryInterval" || row.at(5) == "RecoveryWalStream";
  reading.streaming = !row.at(9).empty();
  if (row.at(8) == slot_name(site_.node) && to_number(row.at(9)) == reading.timelines.back().tip().id) {
    reading.upstream = Endpoint{row.at(6), static_cast<std::uint16_t>(to_number(row.at(7)))};
  }
  return reading;
}

Observation LocalSession::observe(const Postmaster& postmaster, const Patience& patience) {
  Observation seen{.role = role_by_files(postmaster, site_.data),
                   .instance = postmaster.instance,
                   .has_data = true,
                   .replicating = false,
                   .loading = !postmaster.ready() && postmaster.status != "stopping",
                   .was_primary = was_primary(site_.data)};
  if (!postmaster.ready()) return seen;
  try {
    const Reading reading = read(patience);
    seen.role = reading.in_recovery ? ServiceRole::standby : ServiceRole::active;
    seen.loading = !reading.settled;
    seen.upstream = reading.upstream;
    seen.replicating = reading.streaming;
    if (!reading.in_recovery) seen.replicas = reading.senders;
    if (reading.in_recovery && reading.settled) seen.applied = reading.applied;
    seen.awaits_log = reading.awaits_log;
    const std::int64_t end =
        reading.in_recovery ? std::max(reading.applied, reading.received) : reading.applied;
    if (reading.settled) {
      seen.position = timeline_at(site_.data, reading.timelines, end, reading.segment_size)
                          .position(site_.data.control().system, end);
    }
    trouble_.clear();
  } catch (const Failure& failure) {
    if (patience.cancelled() || has_exited(postmaster.pidfd)) return seen;
    if (dynamic_cast<const LoginRefused*>(&failure) != nullptr) {
      seen.strain = Strain::refusing;
      seen.strain_cause = failure.what();
    }
    if (std::exchange(trouble_, failure.what()) != trouble_)
      log::warn("PostgreSQL tells no position: {}.", trouble_);
  }
  return seen;
}

}  // namespace tanist::controller::postgresql
