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
constexpr std::string_view kTargetTimeline = "recovery_target_timeline=";
constexpr std::string_view kTheStart = "PostgreSQL to start";
constexpr int kFirstVersionWithoutStatsFiles = 15;

void require_startable(const Site& site) {
  if (site.journal.stage() != Journal::Stage::none) throw Failure("its rewind needs an active to go on");
  if (site.data.has(kRecoverySignal) && !site.data.has(kStandbySignal)) {
    throw Failure(
        "the data directory has a recovery.signal, and a standby would replay past the target of that "
        "restore; stop the sidecar, and finish it by hand");
  }
}

void make_standby(const Site& site) {
  const DataDirectory& data = site.data;
  if (!data.has(kStandbySignal)) data.write(kStandbySignal, has_our_slots(data) ? "" : kWasPrimary);
  const Control::State state = data.control().state;
  // The checkpointer takes a moment to tell sessions that there are synchronous standbys at all.
  DataDirectory::Settings settings = standby_names_until_promotion(site);
  const bool ran_as_primary = state == Control::State::shut_down || state == Control::State::in_production;
  // Its upstream dates from before its promotion.
  if (ran_as_primary && !data.has("backup_label")) settings["primary_conninfo"] = "";
  data.configure(settings);
  renew_upstream_login(site);
}

// Where the configured limits are lower, the primary's stand in until it has lowered its own.
std::vector<std::string> raised_limits(const Site& site, const Patience& patience) {
  const std::map<std::string, std::string> printed = control_data(site, patience);
  std::vector<std::string> arguments;
  for (const auto& [setting, label] : kLimits) {
    if (to_number(configured(site, setting, patience)) < to_number(printed.at(label)))
      arguments.insert(arguments.end(), {"-c", fmt::format("{}={}", setting, printed.at(label))});
  }
  return arguments;
}

// Debian puts it under /run, and leaves it to pg_ctlcluster to make.
void make_stats_directory(const Site& site, const Patience& patience) {
  if (site.data.major_version() < kFirstVersionWithoutStatsFiles)
    ::mkdir((site.data.path / configured(site, "stats_temp_directory", patience)).c_str(), 0750);
}

void start(Site& site, std::vector<std::string> arguments, const Patience& patience) {
  site.journal.end_cloning();
  site.limits_suffice = false;
  make_stats_directory(site, patience);
  arguments.insert(arguments.end(), {"-p", std::to_string(site.settings.port), "-c", "hot_standby=on"});
  patience.check(kTheStart);
  const Child child = launch_server(site, server_program(site, std::move(arguments)));
  patience.until([&] { return has_exited(child.pidfd) || find_postmaster(site.data); }, kTheStart);
}

}  // namespace

void start_standby(Site& site, std::optional<std::int64_t> timeline, const Patience& patience) {
  require_startable(site);
  std::vector<std::string> arguments =
      site.limits_suffice ? std::vector<std::string>() : raised_limits(site, patience);
  for (const std::string target : kRecoveryTargets) arguments.insert(arguments.end(), {"-c", target + "="});
  arguments.insert(arguments.end(), {"-c", fmt::format("{}{}", kTargetTimeline,
                                                       timeline ? std::to_string(*timeline) : "latest")});
  make_standby(site);
  start(site, std::move(arguments), patience);
}

void start_standby_on_own_timeline(Site& site, const Patience& patience) {
  require_startable(site);
  const WalEnd end = find_wal_end(site, patience);
  // Otherwise it need not restart to follow the next active.
  const bool may_stray = known_timelines(site.data).back().tip() != end.ancestry.tip() ||
                         !configured(site, "restore_command", patience).empty();
  start_standby(site, may_stray ? std::optional(end.ancestry.tip().id) : std::nullopt, patience);
}

void start_primary(Site& site, const Patience& patience) {
  require_startable(site);
  site.data.remove(kStandbySignal);
  start(site, {}, patience);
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

void finish_recovery(const Site& site, const Patience& patience) {
  make_stats_directory(site, patience);
  site.data.remove(kStandbySignal);
  // The checkpoint must remove none of the log that pg_rewind is about to read.
  Invocation recovery = server_program(site, {"--single", "-c", "wal_keep_size=2147483647"});
  recovery.command.argv.emplace_back("template1");
  const absl::Cleanup stay_a_standby = [&] { ::mknod((site.data.path / kStandbySignal).c_str(), 0600, 0); };
  run(site, recovery, patience);
}

}  // namespace tanist::controller::postgresql
