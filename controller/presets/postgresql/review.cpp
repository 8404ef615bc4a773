#include "controller/presets/postgresql/review.h"

#include <algorithm>
#include <array>
#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/start.h"
#include "controller/presets/postgresql/synchronous.h"
#include "support/secrets.h"

namespace tanist::controller::postgresql {
namespace {

// Every node reads them at each change of this one's position.
constexpr std::size_t kLargestSettingsText = 4096;
constexpr std::size_t kMostNamesShown = 32;

// A setting is comparable unless it belongs to one host, or to the role, or is one that we set.
constexpr const char* kSettingsQuery = R"(
  SELECT name, setting, boot_val, source = 'command line', pending_restart,
         source IN ('configuration file', 'command line') AND setting IS DISTINCT FROM boot_val
           AND name !~ '^(listen_addresses|port|cluster_name|wal_log_hints|hot_standby.*|primary_.*|recovery_.*|sync.*_(names|slots)|log_.*|.*_file|.*_director(y|ies))$',
         current_setting(name), vartype = 'string' AND name !~ '_libraries$|^lc_|^(TimeZone|DateStyle|server_version)$'
  FROM pg_settings ORDER BY name)";

constexpr std::array<std::string_view, 5> kCommitsThatAwaitAFlush{"on", "remote_apply", "true", "yes", "1"};

// Before these releases, a commit just after a start could miss that there are synchronous standbys.
bool waits_from_start(std::int64_t version) {
  constexpr std::int64_t kMajor = 10000;
  constexpr std::array kFixedIn{130021, 140018, 150013, 160009, 170005};
  return std::ranges::none_of(
      kFixedIn, [&](int fixed) { return version / kMajor == fixed / kMajor && version < fixed; });
}

struct Setting {
  std::string value;
  std::string fallback;  // With no line in any file.
  bool forced = false;   // By the command line.
  bool flagged = false;  // As pending a restart, now or at some time in this session.
};

class Reviewer {
 public:
  Reviewer(const LocalDatabase& db, Connection& server, const Reading& reading, const Deadline& deadline)
      : db_(db), server_(server), reading_(reading), deadline_(deadline) {}

  Review conclude(const Postmaster& postmaster) && {
    // First, since it also flags what a reload would.
    const std::vector<Row> lines = server_.query(deadline_, R"(
      SELECT lower(name), setting, error, sourcefile, sourceline FROM pg_file_settings ORDER BY seqno)");
    read_settings();
    for (const Row& line : lines) read_line(line);
    judge_limits();
    judge_recovery();
    judge_durability();
    judge_slots();
    std::error_code unknown;
    if (std::filesystem::read_symlink(fmt::format("/proc/{}/exe", postmaster.pid), unknown)
            .native()
            .ends_with(" (deleted)"))
      pend("server_version");
    setup_.application_name = slot_name(db_.node);
    setup_.wal_dir = std::filesystem::read_symlink(db_.data.path / "pg_wal", unknown);
    std::ranges::sort(setup_.pending_restart);
    return std::move(review_);
  }

 private:
  void read_settings() {
    constexpr std::size_t kDigestBytes = 3;
    for (const Row& row : server_.query(deadline_, kSettingsQuery)) {
      const std::string& name = row.at(0);
      settings_[name] = {row.at(1), row.at(2), row.at(3) == "t", row.at(4) == "t"};
      if ((row.at(5) != "t" && name != "server_version") || setup_.settings.size() > kLargestSettingsText)
        continue;
      // A command may hold a secret.
      const bool hidden = row.at(7) == "t" || absl::StrContains(row.at(6), '\n');
      setup_.settings += fmt::format(
          "{}={}\n", name, hidden ? "text " + to_hex(sha1(row.at(6)).substr(0, kDigestBytes)) : row.at(6));
    }
  }

  void read_line(const Row& line) {
    const std::string& name = line.at(0);
    const std::string& error = line.at(2);
    if (name != kStandbyNames || !are_our_standby_names(line.at(1))) written_[name] = line.at(1);
    if (error.empty()) return;
    // The error for a line that was removed has no name, and quotes it.
    const auto waiting = std::ranges::find_if(settings_, [&](const auto& entry) {
      return entry.second.flagged &&
             (entry.first == name || absl::StrContains(error, '"' + entry.first + '"'));
    });
    if (waiting == settings_.end()) {
      notify("config_error",
             fmt::format("Its settings have an error, so it might not start again: {}, at {}:{}.", error,
                         line.at(3), line.at(4)));
    } else if (!waiting->second.forced) {
      pend(waiting->first);
    }
  }

  void judge_limits() {
    for (const auto& [name, label] : kLimits) {
      const Setting& limit = settings_.at(name);
      const std::int64_t running = to_number(limit.value);
      const std::int64_t wanted = to_number(written_.contains(name) ? written_.at(name) : limit.fallback);
      setup_.lowers_limits |= wanted < running;
      setup_.raises_limits |= wanted > running;
      if (wanted != running) pend(name);
    }
    if (reading_.hold != Reading::Hold::paused) return;
    const std::map<std::string, std::string> printed = control_data(db_, deadline_);
    for (const auto& [name, label] : kLimits) {
      if (to_number(settings_.at(name).value) < to_number(printed.at(label)))
        review_.stranded = fmt::format("the primary has raised {} to {}", name, printed.at(label));
    }
  }

  void judge_recovery() {
    if (!reading_.in_recovery) return;
    setup_.delayed = to_number(settings_.at("recovery_min_apply_delay").value) > 0;
    for (const char* target : kRecoveryTargets) {
      if (!settings_.at(target).value.empty()) review_.recovery_target = target;
    }
  }

  void judge_durability() {
    setup_.own_standby_names = !written_[kStandbyNames].empty();
    // This session has its own value, so the defaults are read from the files and the catalog.
    std::vector<Row> defaults = server_.query(deadline_, R"(
      SELECT substr(entry, strpos(entry, '=') + 1), 'for a role or a database'
      FROM pg_db_role_setting, unnest(setconfig) AS entry WHERE starts_with(entry, 'synchronous_commit='))");
    if (written_.contains("synchronous_commit"))
      defaults.push_back({written_.at("synchronous_commit"), "in its settings"});
    for (const Row& commit : defaults) {
      if (std::ranges::count(kCommitsThatAwaitAFlush, absl::AsciiStrToLower(commit.at(0))) > 0) continue;
      setup_.commits_never_wait = true;
      if (db_.settings.synchronous == config::Synchronous::never) continue;
      notify("commits_never_wait",
             fmt::format(
                 "With synchronous_commit = {} {}, commits do not wait until a standby has flushed them.",
                 commit.at(0), commit.at(1)));
    }
    setup_.waits_from_start = waits_from_start(to_number(settings_.at("server_version_num").value));
    if (settings_.at("wal_log_hints").value != "on" && settings_.at("data_checksums").value != "on")
      notify("cannot_rewind",
             "It runs with neither wal_log_hints nor checksums, so it could not be rewound; `tanist restart` "
             "cures that.");
    review_.archive_mode = settings_.at("archive_mode").value;
    if (reading_.in_recovery || review_.archive_mode == "off") return;
    for (const Row& failed : server_.query(deadline_, R"(
      SELECT last_failed_wal FROM pg_stat_archiver
      WHERE last_failed_time > coalesce(last_archived_time, '-infinity')
            AND last_failed_wal || '.ready' IN (SELECT name FROM pg_ls_archive_statusdir()))")) {
      notify("archive_failing",
             fmt::format("It cannot archive {}, and every node keeps the WAL from there on.", failed.at(0)));
    }
  }

  void judge_slots() {
    std::vector<std::string> left;
    std::vector<std::string> tied;
    std::vector<std::string> unready;
    // Older versions lack the last two columns.
    for (const Row& slot : server_.query(deadline_, R"(
      SELECT slot_name, slot_type = 'logical', active, temporary, pg_size_pretty(greatest($2 - restart_lsn, 0)),
             to_jsonb(slot) ->> 'failover', to_jsonb(slot) ->> 'synced'
      FROM pg_replication_slots AS slot WHERE NOT starts_with(slot_name, $1) ORDER BY 1)",
                                         {kSlotPrefix, format_lsn(reading_.applied)})) {
      const bool temporary = slot.at(3) == "t";
      const bool follows = slot.at(5) == "true";
      if (!reading_.in_recovery) {
        if (slot.at(1) == "t" && !temporary) (follows ? setup_.failover_slots : tied).push_back(slot.at(0));
      } else if (slot.at(6) == "true" && settings_.at("sync_replication_slots").value == "on") {
        if (temporary) unready.push_back(slot.at(0));
      } else if (slot.at(2) != "t") {
        left.push_back(fmt::format("{} ({})", slot.at(0), slot.at(4)));
      }
    }
    notify_of(
        "slot_left_behind",
        "Slots that nobody reads hold WAL on this standby: {}. Drop them with pg_drop_replication_slot().",
        left);
    notify_of("slot_stays_behind",
              "These logical slots would not follow a failover: {}. That takes PostgreSQL 17, and the slot's "
              "failover option.",
              tied);
    notify_of("slot_not_copied",
              "These logical slots are not yet copied to this standby, and a failover would lose them: {}.",
              unready);
  }

  void pend(const std::string& name) {
    std::vector<std::string>& names = setup_.pending_restart;
    if (std::ranges::count(names, name) == 0 && names.size() < kMostNamesShown) names.push_back(name);
  }

  void notify(const char* code, std::string text) {
    if (std::ranges::count(review_.notices, code, &Notice::code) == 0)
      review_.notices.push_back({code, std::move(text)});
  }

  void notify_of(const char* code, const char* text, std::vector<std::string> names) {
    names.resize(std::min(names.size(), kMostNamesShown));
    if (!names.empty()) notify(code, fmt::format(fmt::runtime(text), absl::StrJoin(names, ", ")));
  }

  const LocalDatabase& db_;
  Connection& server_;
  const Reading& reading_;
  const Deadline& deadline_;
  std::map<std::string, Setting> settings_;
  std::map<std::string, std::string> written_;  // The last value in the files, but for our own standby names.
  Review review_;
  ServerSetup& setup_ = review_.setup;
};

}  // namespace

Review review_server(const LocalDatabase& db, const Postmaster& postmaster, Connection& server,
                     const Reading& reading, const Deadline& deadline) {
  return Reviewer(db, server, reading, deadline).conclude(postmaster);
}

}  // namespace tanist::controller::postgresql
