#include "controller/services/postgresql/rebuild.h"

#include <csignal>
#include <map>
#include <vector>

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <unistd.h>

#include "controller/services/postgresql/postmaster.h"
#include "controller/services/postgresql/programs.h"
#include "controller/services/postgresql/replication.h"
#include "controller/services/postgresql/salvage.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

namespace fs = std::filesystem;

// A clone grows under the first name and is complete under the second, so that no crash leaves the data
// directory half full, and it may be a mount point.
constexpr const char* kUnfinished = "tanist.clone";
constexpr const char* kFinished = "tanist.cloned";
constexpr int kPercentBetweenLogLines = 10;
constexpr std::uintmax_t kLargestOwnFile = 1 << 20;

// Shows a program's "(42%)" in the status, and now and then in the log.
class Progress {
 public:
  Progress(Site& site, std::string activity) : site_(site), activity_(std::move(activity)) { show(0); }
  ~Progress() { site_.set_activity(""); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void hear(const std::string& line) {
    const std::size_t end = line.find("%)");
    if (end == std::string::npos) return;
    const std::size_t begin = line.rfind('(', end) + 1;
    show(to_number(line.substr(begin, end - begin)));
  }

 private:
  void show(std::int64_t percent) {
    const std::string text = fmt::format("{} ({}% done)", activity_, percent);
    site_.set_activity(text);
    if (percent < next_logged_) return;
    next_logged_ = percent - percent % kPercentBetweenLogLines + kPercentBetweenLogLines;
    log::info("The data directory {}.", text);
  }

  Site& site_;
  std::string activity_;
  std::int64_t next_logged_ = 0;
};

std::vector<std::string> contents_of(const fs::path& directory) {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory)) {
    const std::string name = entry.path().filename();
    if (name != "lost+found" && name != kUnfinished && name != kFinished) names.push_back(name);
  }
  return names;
}

void take_base_backup(Site& site, Source& source, const Patience& patience) {
  const DataDirectory& data = site.data;
  fs::create_directories(data.path);
  if (const std::vector<std::string> names = contents_of(data.path); !names.empty()) {
    throw Failure(fmt::format("{} is no data directory, but holds {}", data.path.native(), names.front()));
  }
  fs::permissions(data.path, fs::perms::group_write | fs::perms::others_all, fs::perm_options::remove);
  data.remove(kUnfinished);
  Progress progress(site, "is being cloned from " + source.node);
  run_program(site, "pg_basebackup",
              {"--pgdata", data.path / kUnfinished, "--dbname",
               to_conninfo(parameters_for(site.credentials(), source.address)), "--slot",
               slot_name(site.node), "--checkpoint=fast", "--progress", "--no-password", "--no-manifest"},
              patience, [&](const std::string& line) { progress.hear(line); });
  DataDirectory(data.path / kUnfinished).write(kStandbySignal, "");
  fs::rename(data.path / kUnfinished, data.path / kFinished);
}

// Configuration, certificates and the like, for which pg_rewind would bring the source's.
std::map<std::string, std::string> own_files(const DataDirectory& data) {
  std::map<std::string, std::string> files;
  for (const auto& entry : fs::directory_iterator(data.path)) {
    const std::string name = entry.path().filename();
    const bool of_backup = name.starts_with("backup_") || name.starts_with("tablespace_map");
    if (entry.is_symlink() || !entry.is_regular_file() || entry.file_size() > kLargestOwnFile || of_backup)
      continue;
    files[name] = data.read(name).value_or("");
  }
  return files;
}

// Ask before finish_recovery, which runs with wal_log_hints and so hides from pg_rewind that they were off.
bool logged_its_hints(const Site& site, const Patience& patience) {
  const std::map<std::string, std::string> printed = control_data(site, patience);
  return printed.at("wal_log_hints setting") == "on" || printed.at("Data page checksum version") != "0";
}

void run_pg_rewind(Site& site, Source& source, Progress& progress, const Patience& patience) {
  bool wrote = false;
  site.journal.note(RewindJournal::Stage::writing);
  try {
    run_program(site, "pg_rewind",
                {"--target-pgdata", site.settings.data_dir, "--source-server",
                 to_conninfo(parameters_for(site.credentials(), source.address)), "--no-ensure-shutdown",
                 "--progress"},
                patience, [&](const std::string& line) {
                  wrote |= absl::StrContains(line, "need to copy");
                  progress.hear(line);
                });
  } catch (const ProgramFailure& failure) {
    if (!wrote) site.journal.note(RewindJournal::Stage::prepared);
    source.connection.query(patience, "SELECT");  // With the source gone, the fault may be its own.
    throw BeyondRepair(failure.what());
  }
  if (!wrote) throw BeyondRepair("pg_rewind cannot tell its timeline from the active's");
}

}  // namespace

void clone(Site& site, Source& source, const Patience& patience) {
  const DataDirectory& data = site.data;
  if (!data.has(kFinished)) take_base_backup(site, source, patience);
  for (const std::string& name : contents_of(data.path / kFinished)) {
    if (name != "PG_VERSION") fs::rename(data.path / kFinished / name, data.path / name);
  }
  data.sync();
  fs::rename(data.path / kFinished / "PG_VERSION", data.path / "PG_VERSION");
  data.remove(kFinished);
  data.sync();
  site.journal.note(RewindJournal::Stage::none);
  log::info("The data directory is cloned from {}.", source.node);
}

void rewind(Site& site, Source& source, const Patience& patience) {
  if (site.journal.stage() == RewindJournal::Stage::writing) throw BeyondRepair("its rewind was interrupted");
  if (!logged_its_hints(site, patience)) {
    throw BeyondRepair("it has writes that the active lacks, made with neither wal_log_hints nor checksums");
  }
  Progress progress(site, "is being rewound to follow " + source.node);
  // pg_rewind takes each side's timeline from its last checkpoint, which a promotion does not write.
  if (to_number(source.connection.value(patience, "SELECT timeline_id FROM pg_control_checkpoint()")) !=
      source.timeline) {
    source.connection.query(patience, "CHECKPOINT");
  }
  stop_server(site.data, SIGINT, patience);
  if (site.journal.stage() == RewindJournal::Stage::none)
    save_diverged_wal(site, source.ancestry(), patience);
  site.journal.note(RewindJournal::Stage::prepared);
  if (site.data.control().state != Control::State::shut_down) finish_recovery(site, patience);

  const std::map<std::string, std::string> files = own_files(site.data);
  for (const auto& [name, text] : files) {
    // pg_rewind would fail halfway at a read-only key, or at a file of root's.
    if (::access((site.data.path / name).c_str(), W_OK) != 0) site.data.write(name, text);
  }
  run_pg_rewind(site, source, progress, patience);
  for (const auto& [name, text] : files) {
    if (site.data.read(name) != text) site.data.write(name, text);
  }
  site.data.write(kStandbySignal, "");
  site.journal.note(RewindJournal::Stage::none);
  log::info("The data directory is rewound to follow {}.", source.node);
}

void discard(Site& site, const Source& source, const Patience& patience) {
  stop_server_now(site.data, patience);
  // What pg_rewind has half overwritten must not displace the copy from before.
  if (site.journal.stage() != RewindJournal::Stage::writing)
    save_data_directory(site, source.ancestry(), patience);
  const fs::path bin = site.data.path / kUnfinished;
  site.data.remove(kUnfinished);
  site.data.remove(kFinished);
  fs::create_directory(bin);
  for (const std::string& name : contents_of(site.data.path)) fs::rename(site.data.path / name, bin / name);
}

}  // namespace tanist::controller::postgresql
