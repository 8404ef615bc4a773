#include "controller/presets/postgresql/clone.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include "controller/model/environment.h"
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

Layout check_what_a_clone_needs(const LocalDatabase& db, Source& source, const std::string& wal_dir,
                                const Deadline& deadline) {
  const Deadline brief = deadline.at_most(kCheckTime);
  const Connection replica(replication_login(db.logins()), source.address, brief);
  const std::string theirs =
      source.connection.value(brief, "SELECT current_setting('server_version_num')::int / 10000");
  std::string ours;
  Invocation version = program(db, "pg_basebackup", {"--version"});
  version.on_line = [&](const std::string& line) { ours = line.substr(line.find(") ") + 2); };
  run(db, version, brief);
  if (ours.substr(0, ours.find_first_not_of("0123456789")) != theirs)
    throw Failure(
        fmt::format("{} runs PostgreSQL {}, and service.bin_dir has {}", source.node, theirs, ours));
  return plan_layout(db, source, wal_dir, brief);
}

// Whatever it leaves after a failure is deleted by the next attempt.
void begin_attempt(const LocalDatabase& db, const Layout& layout) {
  db.journal.note(Journal::Stage::cloning);
  db.data.remove(kControlFile);
  remember_layout(db.data, layout);
  erase_data(db.data);
}

void run_clone_command(LocalDatabase& db, const Source& source, const Layout& layout,
                       const Deadline& deadline) {
  const Activity activity(db, "is being cloned by service.clone_command");
  Command command = db.settings.clone_command.value();
  // Under root's sidecar, the config's folder may be closed to the data's owner.
  if (::access(command.directory.c_str(), X_OK) != 0) command.directory = "/";
  Invocation invocation{.name = "service.clone_command",
                        .command = std::move(command),
                        .environment = node_environment(db.cluster, db.node, std::nullopt)};
  invocation.environment.emplace_back("TANIST_DATA_DIR", db.settings.data_dir);
  add_other_node(invocation.environment, "ACTIVE", source.node, source.address);
  forget_layout(db.data);
  try {
    run(db, invocation, deadline);
    if (db.data.control().system != source.system)
      throw Failure("service.clone_command gave another database");
    // After a restore of the whole cluster, the newest backup may be of a timeline that was given up.
    const Control control = db.data.control();
    const auto history = source.histories.find(control.timeline);
    const Ancestry ancestry(control.timeline, history != source.histories.end() ? history->second : "");
    if (source.ancestry().leaves(ancestry.tip()) <= control.checkpoint)
      throw Failure("service.clone_command gave a backup that is not in the active's history");
  } catch (const std::exception&) {
    db.data.remove(kControlFile);
    remember_layout(db.data, layout);
    throw;
  }
  db.data.remove(kRecoverySignal);
  db.data.write(kStandbySignal, "");
}

void take_base_backup(LocalDatabase& db, const std::string& node, const Endpoint& address, bool through_slot,
                      const Layout& layout, const Deadline& deadline) {
  Activity activity(db, "is being cloned from " + node);
  const std::filesystem::path copy = db.data.path / kUnfinishedClone;
  Invocation backup =
      program(db, "pg_basebackup",
              {"--pgdata", copy, "--checkpoint=fast", "--progress", "--no-password", "--no-manifest"});
  std::vector<std::string>& arguments = backup.command.argv;
  arguments.push_back("--dbname=" + connect_by(backup, replication_login(db.logins()), address));
  if (through_slot) arguments.push_back("--slot=" + slot_name(db.node));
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
  run(db, backup, deadline);
  DataDirectory(copy).write(kStandbySignal, "");
  install_clone(db.data, layout);
}

void copy_standby(LocalDatabase& db, const Cloning& cloning, const Layout& layout, const Deadline& deadline) {
  const Layout mapped = [&] {
    const Deadline brief = deadline.at_most(kCheckTime);
    Connection standby(remote_login(db.logins()), cloning.standby_address, brief);
    return for_copy_of(standby, layout, brief);
  }();
  take_base_backup(db, cloning.standby, cloning.standby_address, false, mapped, deadline);
}

// A listen_addresses that names the host of another node came with the copy, and would leave this one deaf.
void listen_here(const LocalDatabase& db, const std::vector<std::string>& other_hosts,
                 const Deadline& deadline) {
  std::vector<std::string> hosts =
      absl::StrSplit(configured(db, "listen_addresses", deadline), absl::ByAnyChar(", "), absl::SkipEmpty());
  if (std::ranges::count(hosts, db.address.host) > 0) return;
  const auto inherited = std::ranges::find_first_of(hosts, other_hosts);
  if (inherited == hosts.end()) return;
  *inherited = db.address.host;
  db.data.configure({{"listen_addresses", absl::StrJoin(hosts, ",")}});
}

}  // namespace

void clone(LocalDatabase& db, Source& source, const Cloning& cloning, const Deadline& deadline) {
  namespace fs = std::filesystem;
  const DataDirectory& data = db.data;
  fs::create_directories(data.path);
  if (const std::vector<std::string> names = contents_of(data);
      !names.empty() && db.journal.stage() != Journal::Stage::cloning)
    throw Failure(fmt::format("{} is no data directory, but holds {}", data.path.native(), names.front()));
  const Layout layout = check_what_a_clone_needs(db, source, cloning.wal_dir, deadline);
  fs::permissions(data.path, fs::perms::group_write | fs::perms::others_all, fs::perm_options::remove);

  const auto attempt = [&](const std::function<void()>& copy, bool last) {
    db.set_activity("is being emptied for a clone");
    const absl::Cleanup done = [&] { db.set_activity(""); };
    begin_attempt(db, layout);
    try {
      copy();
      return true;
    } catch (const Failure& failure) {
      if (last || deadline.cancelled()) throw;
      log::warn("Trying the next way to clone, because {}.", failure.what());
      return false;
    }
  };
  bool cloned =
      db.settings.clone_command && attempt([&] { run_clone_command(db, source, layout, deadline); }, false);
  if (!cloned && !cloning.standby.empty())
    cloned = attempt([&] { copy_standby(db, cloning, layout, deadline); }, false);
  if (!cloned)
    attempt([&] { take_base_backup(db, source.node, source.address, true, layout, deadline); }, true);
  db.journal.note(Journal::Stage::none);
  listen_here(db, {source.address.host, cloning.standby_address.host}, deadline);
  log::info("The data directory is cloned.");
}

void discard(LocalDatabase& db, Source& source, const ProgressDeadline& progress) {
  const Deadline& deadline = progress.deadline();
  check_what_a_clone_needs(db, source, "", deadline);
  if (!db.has_data()) return;
  stop_server_now(db.data, deadline);
  // What pg_rewind has half overwritten must not displace the copy from before.
  if (db.journal.stage() != Journal::Stage::writing) save_data_directory(db, source.ancestry(), progress);
  db.journal.note(Journal::Stage::cloning);
  db.data.remove(kControlFile);
}

}  // namespace tanist::controller::postgresql
