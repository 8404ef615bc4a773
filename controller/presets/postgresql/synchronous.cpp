#include "controller/presets/postgresql/synchronous.h"

#include <thread>
#include <utility>

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/slots.h"

namespace tanist::controller::postgresql {
namespace {

using Nodes = std::vector<std::string>;

// The guard takes no look meanwhile.
constexpr Duration kLongestWait = 250ms;
constexpr Duration kPollPause = 10ms;

// The bare prefix is nobody's name. It marks the value as ours, and alone it makes commits wait.
std::string standby_names(const Nodes& nodes) {
  return fmt::format("ANY 1 ({}{}{})", absl::StrReplaceAll(slot_names(nodes), {{",", ", "}}),
                     nodes.empty() ? "" : ", ", kSlotPrefix);
}

std::string names_in_force(Connection& server, const Deadline& deadline) {
  return server.value(deadline, "SELECT current_setting($1)", {kStandbyNames});
}

// Each WAL sender reads the setting for itself, and then publishes its priority.
void await_senders(Connection& server, const Nodes& nodes, const Deadline& deadline) {
  const auto in_force = [&] {
    return server.value(deadline, R"(
      SELECT current_setting($1) = $2 AND NOT EXISTS (
        SELECT FROM pg_stat_replication
        WHERE sync_priority > 0 AND application_name <> ALL (string_to_array($3, ','))))",
                        {kStandbyNames, standby_names(nodes), slot_names(nodes)}) == "t";
  };
  deadline.until(in_force, "PostgreSQL to take up synchronous_standby_names");
}

// Returns once one of these holds all that the primary had flushed at the call.
void await_standby(Connection& primary, const Nodes& nodes, const Deadline& deadline) {
  const Row arguments{slot_names(nodes), primary.value(deadline, "SELECT pg_current_wal_flush_lsn()")};
  const auto held = [&] {
    const bool found = !primary
                            .query(deadline, R"(
      SELECT FROM pg_stat_replication
      WHERE application_name = ANY (string_to_array($1, ',')) AND state = 'streaming' AND flush_lsn >= $2)",
                                   arguments)
                            .empty();
    if (!found)
      std::this_thread::sleep_for(kPollPause);  // A standby that is being repointed needs the processor.
    return found;
  };
  if (!deadline.within(kLongestWait, held, "a standby"))
    throw Failure("no synchronous standby has caught up");
}

// A waiting commit is released only by a standby's next reply, and one that is idle replies every 10 s.
void provoke_replies(Connection& primary, const Deadline& deadline) {
  // The least that writes to the log and flushes it.
  primary.query(deadline, "SELECT txid_current(), pg_create_restore_point('tanist')");
}

}  // namespace

bool are_our_standby_names(const std::string& value) {
  return value.ends_with(std::string(kSlotPrefix) + ")");
}

DataDirectory::Parameters standby_names_for(const LocalDatabase& db, const std::optional<Nodes>& nodes) {
  const std::string written = db.data.setting(kStandbyNames);
  const bool ours = are_our_standby_names(written);
  if (!nodes)
    return ours ? DataDirectory::Parameters{{kStandbyNames, std::nullopt}} : DataDirectory::Parameters{};
  if (!ours && !written.empty() && db.settings.synchronous != config::Synchronous::always) return {};
  return {{kStandbyNames, standby_names(*nodes)}};
}

DataDirectory::Parameters standby_names_until_promotion(const LocalDatabase& db) {
  const config::Synchronous mode = db.settings.synchronous;
  const bool waits = mode == config::Synchronous::always ||
                     (mode == config::Synchronous::unless_alone && !db.own_standby_names);
  return standby_names_for(db, waits ? std::optional(Nodes{}) : std::nullopt);
}

void SynchronousCommit::arrange(Connection& primary, const ReplicationConfig& replication,
                                const Deadline& deadline) {
  const std::optional<Nodes>& nodes = replication.synchronous;
  const std::optional<Nodes> confirmed = std::exchange(confirmed_, std::nullopt);
  const std::string before = names_in_force(primary, deadline);
  if (before.empty() || !nodes) {
    checkpointer_knows_ = false;
    checkpoint_.reset();
  } else if (replication.covered && !checkpoint_) {
    checkpointer_knows_ = true;
  }
  // Commits that need not wait must not begin to wait for a standby that is far behind.
  const bool may_stay_alone =
      db_.settings.synchronous == config::Synchronous::unless_alone && !replication.covered;
  if (nodes && before.empty() && may_stay_alone) await_standby(primary, *nodes, deadline);

  const DataDirectory::Parameters names = standby_names_for(db_, nodes);
  if (nodes && names.empty()) throw Failure("synchronous_standby_names has been set by hand");
  const bool stale = nodes ? before != standby_names(*nodes) : are_our_standby_names(before);
  if (db_.data.configure(names) || stale) reload_settings(db_.data);
  if (!nodes) return;

  await_senders(primary, *nodes, deadline);
  if (!checkpointer_knows_ && !checkpoint_) {
    checkpoint_.emplace(local_login(db_.logins()), running_postmaster(db_.data).socket, deadline)
        .send("CHECKPOINT");
  }
  await_standby(primary, *nodes, deadline);
  if (confirmed != nodes) provoke_replies(primary, deadline);
  confirmed_ = nodes;
  if (checkpointer_knows_) return;
  await_checkpointer(deadline);
  await_standby(primary, *nodes, deadline);
}

// Sessions begin to wait only when the checkpointer has read the setting, as it does before each checkpoint.
void SynchronousCommit::await_checkpointer(const Deadline& deadline) {
  try {
    checkpoint_->receive(deadline.at_most(kLongestWait));
  } catch (const Failure&) {
    if (!checkpoint_->in_statement()) checkpoint_.reset();
    throw;
  }
  checkpoint_.reset();
  checkpointer_knows_ = true;
}

void SynchronousCommit::arrange_for_promotion(const ReplicationConfig& replication,
                                              const std::function<Connection&()>& server,
                                              const Deadline& deadline) {
  confirmed_.reset();
  checkpoint_.reset();
  checkpointer_knows_ = false;
  const std::string before = db_.data.setting(kStandbyNames);
  const DataDirectory::Parameters names = standby_names_for(db_, replication.synchronous);
  if (db_.data.configure(names)) reload_settings(db_.data);
  // As a rule nobody was named, so a process that has yet to read the change can only make a commit wait.
  if (!replication.synchronous || names.empty() || before == standby_names({}) || !find_postmaster(db_.data))
    return;
  await_senders(server(), *replication.synchronous, deadline);
  if (before.empty()) server().query(deadline, "CHECKPOINT");
}

}  // namespace tanist::controller::postgresql
