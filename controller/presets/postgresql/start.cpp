#include "controller/presets/postgresql/start.h"

#include <utility>

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "controller/presets/postgresql/held_wal.h"
#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/synchronous.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::string_view kWasPrimary = "This was a primary until Tanist started it.\n";
constexpr std::string_view kRanAsPrimary = "This has followed nobody since it ran as a primary.\n";
constexpr std::string_view kTargetTimeline = "recovery_target_timeline=";
constexpr std::string_view kTheStart = "PostgreSQL to start";
constexpr int kFirstVersionWithoutStatsFiles = 15;

void require_startable(const LocalDatabase& db) {
  if (db.journal.stage() != Journal::Stage::none) throw Failure("its rewind needs an active to go on");
  if (db.data.has(kRecoverySignal) && !db.data.has(kStandbySignal)) {
    throw Failure(
        "the data directory has a recovery.signal, and a standby would replay past the target of that "
        "restore; stop the sidecar, and finish it by hand");
  }
}

bool control_file_is_a_primarys(const DataDirectory& data) {
  using enum Control::State;
  const Control::State state = data.control().state;
  // A base backup has a copy of its source's.
  return !data.has("backup_label") && (state == shut_down || state == shutting_down ||
                                       state == in_crash_recovery || state == in_production);
}

void make_standby(const LocalDatabase& db) {
  const DataDirectory& data = db.data;
  if (!data.has(kStandbySignal)) data.write(kStandbySignal, has_our_slots(data) ? "" : kWasPrimary);
  // The checkpointer takes a moment to tell sessions that there are synchronous standbys at all.
  DataDirectory::Parameters settings = standby_names_until_promotion(db);
  if (control_file_is_a_primarys(data)) {
    settings["primary_conninfo"] = "";  // Its upstream dates from before its promotion.
    // The start rewrites the control file.
    if (!was_primary(data)) data.write(kStandbySignal, kRanAsPrimary);
  }
  data.configure(settings);
  renew_upstream_login(db);
}

// Where the configured limits are lower, the primary's stand in until it has lowered its own.
std::vector<std::string> raised_limits(const LocalDatabase& db, const Deadline& deadline) {
  const std::map<std::string, std::string> printed = control_data(db, deadline);
  std::vector<std::string> arguments;
  for (const auto& [setting, label] : kLimits) {
    if (to_number(configured(db, setting, deadline)) < to_number(printed.at(label)))
      arguments.insert(arguments.end(), {"-c", fmt::format("{}={}", setting, printed.at(label))});
  }
  return arguments;
}

// Debian puts it under /run, and leaves it to pg_ctlcluster to make.
void make_stats_directory(const LocalDatabase& db, const Deadline& deadline) {
  if (db.data.major_version() < kFirstVersionWithoutStatsFiles)
    ::mkdir((db.data.path / configured(db, "stats_temp_directory", deadline)).c_str(), 0750);
}

void start(LocalDatabase& db, std::vector<std::string> arguments, const Deadline& deadline) {
  db.journal.end_cloning();
  db.limits_suffice = false;
  make_stats_directory(db, deadline);
  arguments.insert(arguments.end(), {"-p", std::to_string(db.settings.port), "-c", "hot_standby=on"});
  deadline.check(kTheStart);
  const Child child = launch_server(db, server_program(db, std::move(arguments)));
  deadline.until([&] { return has_exited(child.pidfd) || find_postmaster(db.data); }, kTheStart);
}

}  // namespace

void start_standby(LocalDatabase& db, std::optional<std::int64_t> timeline, const Deadline& deadline) {
  require_startable(db);
  std::vector<std::string> arguments =
      db.limits_suffice ? std::vector<std::string>() : raised_limits(db, deadline);
  for (const std::string target : kRecoveryTargets) arguments.insert(arguments.end(), {"-c", target + "="});
  arguments.insert(arguments.end(), {"-c", fmt::format("{}{}", kTargetTimeline,
                                                       timeline ? std::to_string(*timeline) : "latest")});
  make_standby(db);
  start(db, std::move(arguments), deadline);
}

void start_standby_on_own_timeline(LocalDatabase& db, const Deadline& deadline) {
  require_startable(db);
  const WalEnd end = find_wal_end(db, deadline);
  // Otherwise it need not restart to follow the next active.
  const bool may_stray = known_timelines(db.data).back().tip() != end.ancestry.tip() ||
                         !configured(db, "restore_command", deadline).empty();
  start_standby(db, may_stray ? std::optional(end.ancestry.tip().id) : std::nullopt, deadline);
}

void start_primary(LocalDatabase& db, const Deadline& deadline) {
  require_startable(db);
  db.data.remove(kStandbySignal);
  start(db, {}, deadline);
}

std::optional<std::int64_t> pinned_timeline(const DataDirectory& data) {
  const std::string options = data.read("postmaster.opts").value_or("");
  const std::size_t found = options.find(kTargetTimeline);
  if (found == std::string::npos) return std::nullopt;
  const std::size_t value = found + kTargetTimeline.size();
  const std::int64_t timeline = to_number(options.substr(value, options.find('"', value) - value));
  return timeline != 0 ? std::optional(timeline) : std::nullopt;
}

bool was_primary(const DataDirectory& data) {
  const std::optional<std::string> signal = data.read(kStandbySignal);
  return signal ? *signal == kWasPrimary : !has_our_slots(data);
}

bool ran_as_primary(const DataDirectory& data) {
  const std::optional<std::string> signal = data.read(kStandbySignal);
  return signal == kRanAsPrimary || signal == kWasPrimary || control_file_is_a_primarys(data);
}

void finish_recovery(const LocalDatabase& db, const Deadline& deadline) {
  make_stats_directory(db, deadline);
  db.data.remove(kStandbySignal);
  // The checkpoint must remove none of the log that pg_rewind is about to read.
  Invocation recovery = server_program(db, {"--single", "-c", "wal_keep_size=2147483647"});
  recovery.command.argv.emplace_back("template1");
  const absl::Cleanup stay_a_standby = [&] { ::mknod((db.data.path / kStandbySignal).c_str(), 0600, 0); };
  run(db, recovery, deadline);
}

}  // namespace tanist::controller::postgresql
