#include "controller/presets/postgresql/clone.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/activity.h"
#include "controller/presets/postgresql/layout.h"
#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/salvage.h"
#include "controller/presets/postgresql/slots.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kCheckTime = 10s;

Layout check_what_a_clone_needs(const Site& site, Source& source, const std::string& wal_dir,
                                const Patience& patience) {
  const Patience brief = patience.at_most(kCheckTime);
  const Connection replica(replication_login(site.logins()), source.address, brief);
  const std::string theirs =
      source.connection.value(brief, "SELECT current_setting('server_version_num')::int / 10000");
  std::string ours;
  Invocation version = program(site, "pg_basebackup", {"--version"});
  version.on_line = [&](const std::string& line) { ours = line.substr(line.find(") ") + 2); };
  run(site, version, brief);
  if (ours.substr(0, ours.find_first_not_of("0123456789")) != theirs)
    throw Failure(
        fmt::format("{} runs PostgreSQL {}, and service.bin_dir has {}", source.node, theirs, ours));
  return plan_layout(site, source, wal_dir, brief);
}

// Whatever it leaves after a failure is deleted by the next attempt.
void begin_attempt(const Site& site, const Layout& layout) {
  site.journal.note(Journal::Stage::cloning);
  site.data.remove(kControlFile);
  remember_layout(site.data, layout);
  erase_data(site.data);
}

void run_clone_command(Site& site, const Source& source, const Layout& layout, const Patience& patience) {
  const Activity activity(site, "is being cloned by service.clone_command");
  Command command = site.settings.clone_command.value();
  // Under root's sidecar, the config's folder may be closed to the data's owner.
  if (::access(command.directory.c_str(), X_OK) != 0) command.directory = "/";
  const Invocation invocation{.name = "service.clone_command",
                              .command = std::move(command),
                              .environment = {{"TANIST_CLUSTER", site.cluster},
                                              {"TANIST_NODE", site.node},
                                              {"TANIST_DATA_DIR", site.settings.data_dir},
                                              {"TANIST_ACTIVE_NODE", source.node},
                                              {"TANIST_ACTIVE_HOST", source.address.host},
                                              {"TANIST_ACTIVE_PORT", std::to_string(source.address.port)}}};
  forget_layout(site.data);
  try {
    run(site, invocation, patience);
    if (site.data.control().system != source.system)
      throw Failure("service.clone_command gave another database");
    // After a restore of the whole cluster, the newest backup may be of a timeline that was given up.
    const Control control = site.data.control();
    const auto history = source.histories.find(control.timeline);
    const Ancestry ancestry(control.timeline, history != source.histories.end() ? history->second : "");
    if (source.ancestry().leaves(ancestry.tip()) <= control.checkpoint)
      throw Failure("service.clone_command gave a backup that is not in the active's history");
  } catch (const std::exception&) {
    site.data.remove(kControlFile);
    remember_layout(site.data, layout);
    throw;
  }
  site.data.remove(kRecoverySignal);
  site.data.write(kStandbySignal, "");
}

void take_base_backup(Site& site, const std::string& node, const Endpoint& address, bool through_slot,
                      const Layout& layout, const Patience& patience) {
  Activity activity(site, "is being cloned from " + node);
  const std::filesystem::path copy = site.data.path / kUnfinishedClone;
  Invocation backup =
      program(site, "pg_basebackup",
              {"--pgdata", copy, "--checkpoint=fast", "--progress", "--no-password", "--no-manifest"});
  std::vector<std::string>& arguments = backup.command.argv;
  arguments.push_back("--dbname=" + connect_by(backup, replication_login(site.logins()), address));
  if (through_slot) arguments.push_back("--slot=" + slot_name(site.node));
  if (!layout.wal_dir.empty())
    arguments.push_back("--waldir=" + (layout.wal_dir / kUnfinishedClone).native());
  const auto escaped = [](const std::filesystem::path& path) {
    return absl::StrReplaceAll(path.native(), {{"=", "\\="}});
  };
  for (const Layout::Tablespace& tablespace : layout.tablespaces) {
    arguments.push_back(fmt::format("--tablespace-mapping={}={}", escaped(tablespace.theirs),
                                    escaped(tablespace.ours / kUnfinishedClone)));
  }
  backup.on_line = [&](const std::string& line) { activity.hear(line); };
  run(site, backup, patience);
  DataDirectory(copy).write(kStandbySignal, "");
  install_clone(site.data, layout);
}

void copy_standby(Site& site, const Cloning& cloning, const Layout& layout, const Patience& patience) {
  const Layout mapped = [&] {
    const Patience brief = patience.at_most(kCheckTime);
    Connection standby(remote_login(site.logins()), cloning.standby_address, brief);
    return for_copy_of(standby, layout, brief);
  }();
  take_base_backup(site, cloning.standby, cloning.standby_address, false, mapped, patience);
}

// A listen_addresses that names the host of another node came with the copy, and would leave this one deaf.
void listen_here(const Site& site, const std::vector<std::string>& other_hosts, const Patience& patience) {
  std::vector<std::string> hosts = absl::StrSplit(configured(site, "listen_addresses", patience),
                                                  absl::ByAnyChar(", "), absl::SkipEmpty());
  if (std::ranges::count(hosts, site.address.host) > 0) return;
  const auto inherited = std::ranges::find_first_of(hosts, other_hosts);
  if (inherited == hosts.end()) return;
  *inherited = site.address.host;
  site.data.configure({{"listen_addresses", absl::StrJoin(hosts, ",")}});
}

}  // namespace

void clone(Site& site, Source& source, const Cloning& cloning, const Patience& patience) {
  namespace fs = std::filesystem;
  const DataDirectory& data = site.data;
  fs::create_directories(data.path);
  if (const std::vector<std::string> names = contents_of(data);
      !names.empty() && site.journal.stage() != Journal::Stage::cloning)
    throw Failure(fmt::format("{} is no data directory, but holds {}", data.path.native(), names.front()));
  const Layout layout = check_what_a_clone_needs(site, source, cloning.wal_dir, patience);
  fs::permissions(data.path, fs::perms::group_write | fs::perms::others_all, fs::perm_options::remove);

  const auto attempt = [&](const std::function<void()>& copy, bool last) {
    site.set_activity("is being emptied for a clone");
    const absl::Cleanup done = [&] { site.set_activity(""); };
    begin_attempt(site, layout);
    try {
      copy();
      return true;
    } catch (const Failure& failure) {
      if (last || patience.cancelled()) throw;
      log::warn("Trying the next way to clone, because {}.", failure.what());
      return false;
    }
  };
  bool cloned = site.settings.clone_command &&
                attempt([&] { run_clone_command(site, source, layout, patience); }, false);
  if (!cloned && !cloning.standby.empty())
    cloned = attempt([&] { copy_standby(site, cloning, layout, patience); }, false);
  if (!cloned)
    attempt([&] { take_base_backup(site, source.node, source.address, true, layout, patience); }, true);
  site.journal.note(Journal::Stage::none);
  listen_here(site, {source.address.host, cloning.standby_address.host}, patience);
  log::info("The data directory is cloned.");
}

void discard(Site& site, Source& source, const Headway& headway) {
  const Patience& patience = headway.patience();
  check_what_a_clone_needs(site, source, "", patience);
  if (!site.has_data()) return;
  stop_server_now(site.data, patience);
  // What pg_rewind has half overwritten must not displace the copy from before.
  if (site.journal.stage() != Journal::Stage::writing) save_data_directory(site, source.ancestry(), headway);
  site.journal.note(Journal::Stage::cloning);
  site.data.remove(kControlFile);
}

}  // namespace tanist::controller::postgresql
