#include "controller/services/postgresql/archive.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include "controller/services/postgresql/postmaster.h"
#include "controller/services/postgresql/slots.h"

namespace tanist::controller::postgresql {
namespace {

// Out of the reach of a standby's restartpoints, which would recycle segments so old.
constexpr const char* kFetched = "pg_wal/tanist_unarchived";
constexpr const char* kStatus = "pg_wal/archive_status";
constexpr std::string_view kReady = ".ready";
constexpr int kRefusalsThatProveACopy = 3;
constexpr Duration kRetryPause = 10s;
constexpr Duration kNoticeLife = 24h;

std::string ready_file(const std::string& name) { return fmt::format("{}/{}{}", kStatus, name, kReady); }
std::string done_file(const std::string& name) { return fmt::format("{}/{}.done", kStatus, name); }
bool is_history_name(const std::string& name) { return name.ends_with(".history"); }

// Whether a restore along that ancestry would ask for the file.
bool is_needed(const std::string& name, const Ancestry& ancestry, std::int64_t segment_size) {
  return is_history_name(name) ||
         (is_segment_name(name) && ancestry.segment_name(start_of(name, segment_size), segment_size) == name);
}

bool is_within(const std::string& name, const Position& archived, std::int64_t segment_size) {
  return is_history_name(name) ? timeline_of(name) <= archived.generation
                               : start_of(name, segment_size) + segment_size <= archived.offset;
}

void wake_archiver(const DataDirectory& data) {
  signal_process(data, find_process(running_postmaster(data), "archiver"), SIGUSR1);
}

}  // namespace

bool is_archived(const DataDirectory& data, const std::string& name) { return data.has(done_file(name)); }

void mark_archived(const DataDirectory& data, const std::string& name) {
  data.touch(done_file(name));
  unqueue(data, name);
}

std::vector<std::string> queued_segments(const DataDirectory& data) {
  std::vector<std::string> names;
  for (const std::string& status : data.list(kStatus)) {
    const std::string name = status.substr(0, status.rfind('.'));
    if (status.ends_with(kReady) && is_segment_name(name)) names.push_back(name);
  }
  return names;
}

void queue(const DataDirectory& data, const std::string& name) { data.touch(ready_file(name)); }
void unqueue(const DataDirectory& data, const std::string& name) { data.remove(ready_file(name)); }

void fetch_unarchived(const Site& site, Connection& standby, Connection& primary, const Patience& patience) {
  const Row slot = standby.row(patience, R"(
    SELECT restart_lsn, pg_size_bytes(current_setting('wal_segment_size')) FROM pg_replication_slots WHERE slot_name = $1)",
                               {slot_name(site.node)});
  for (const Row& file : primary.query(patience, R"(
    SELECT name FROM pg_ls_waldir()
    WHERE current_setting('archive_mode') = 'on' AND name ~ '^[0-9A-F]{24}$' AND substr(name, 9) < $1 COLLATE "C"
          AND name || '.done' NOT IN (SELECT name FROM pg_ls_archive_statusdir()))",
                                       {segment_holding(parse_lsn(slot.at(0)), to_number(slot.at(1)))})) {
    const std::string hex = primary.value(patience, R"(
      SELECT encode(pg_read_binary_file('pg_wal/' || $1, 0, $2, true), 'hex'))",
                                          {file.at(0), slot.at(1)});
    if (hex.empty()) continue;  // Archived and recycled meanwhile.
    std::filesystem::create_directory(site.data.path / kFetched);
    site.data.write(fmt::format("{}/{}", kFetched, file.at(0)), absl::HexStringToBytes(hex));
  }
}

void Archive::inherit(const Ancestry& own, std::int64_t segment_size,
                      const std::optional<Position>& archived) {
  progress_.reset();
  refusals_.clear();
  if (!archived) return;
  for (const std::string& name : data_.list(kFetched)) {
    if (is_segment_name(name) && !data_.has("pg_wal/" + name))
      std::filesystem::rename(data_.path / kFetched / name, data_.path / "pg_wal" / name);
  }
  data_.remove(kFetched);
  const std::vector<std::string> names = data_.list("pg_wal");
  for (const std::string& name : names) {
    if (!is_history_name(name) && !is_segment_name(name)) continue;
    // What is left from an earlier time as the primary may be queued still.
    if (is_needed(name, own, segment_size) && !is_within(name, *archived, segment_size)) {
      data_.remove(done_file(name));
      unqueue(data_, name);
    } else if (!is_archived(data_, name)) {
      mark_archived(data_, name);
    }
  }
  const std::string first = own.segment_name(archived->offset, segment_size);
  if (!data_.has("pg_wal/" + first) && archived->offset < data_.control().redo) {
    notify("archive_gap",
           fmt::format("The archive may lack WAL from {} on, which this node no longer had when it was "
                       "promoted. Take a new base backup.",
                       first));
  }
}

void Archive::watch(const Ancestry& own, std::int64_t segment_size) {
  if (!progress_ || progress_->ancestry.tip() != own.tip()) {
    progress_ = Progress{own, segment_size, data_.control().redo / segment_size * segment_size, 1};
    for (const std::string& name : data_.list("pg_wal")) {
      if (is_segment_name(name)) progress_->lsn = std::min(progress_->lsn, start_of(name, segment_size));
    }
  }
  watch_again();
}

void Archive::watch_again() {
  if (!progress_) return;
  auto& [ancestry, segment_size, lsn, timeline] = *progress_;
  const std::int64_t redo = data_.control().redo;
  const auto is_settled = [&](const std::string& name, bool old) {
    return is_archived(data_, name) || (old && !data_.has("pg_wal/" + name));
  };
  while (is_settled(ancestry.segment_name(lsn, segment_size), lsn + segment_size <= redo))
    lsn += segment_size;
  while (timeline < ancestry.tip().id && is_settled(history_name(timeline + 1), true)) ++timeline;
}

std::optional<Position> Archive::mark() const {
  if (!progress_) return std::nullopt;
  Position mark = progress_->ancestry.position(data_.control().system, progress_->lsn);
  mark.generation = progress_->timeline;
  // While it lies on an earlier timeline, the fork would pass for more than is archived.
  mark.branch = std::min(mark.branch, mark.offset);
  return mark;
}

void Archive::tend(Connection& primary, const Ancestry& own, std::int64_t segment_size,
                   const Arrangement& arrangement, const Patience& patience) {
  const std::optional<Position>& archived = arrangement.archived;
  if (!arrangement.active) {
    for (const std::string& name : data_.list(kFetched)) {
      if (!archived || !is_segment_name(name) || is_within(name, *archived, segment_size))
        data_.remove(fmt::format("{}/{}", kFetched, name));
    }
    return;
  }
  bool changed = set_aside_refused(primary, own.tip().id, patience);
  for (const std::string& name : data_.list("pg_wal")) {
    const bool refused = refusals_.contains(name);
    if (timeline_of(name) >= own.tip().id || (!refused && !is_needed(name, own, segment_size))) continue;
    if (is_archived(data_, name)) continue;
    if (archived && is_needed(name, own, segment_size) && is_within(name, *archived, segment_size)) {
      mark_archived(data_, name);
    } else if (!arrangement.archive_in_use && !data_.has(ready_file(name)) &&
               (!refused || now() >= refusals_[name].retry_at)) {
      queue(data_, name);
      changed = true;
    }
  }
  if (changed) wake_archiver(data_);
}

bool Archive::set_aside_refused(Connection& primary, std::int64_t timeline, const Patience& patience) {
  const Row row =
      primary.row(patience, "SELECT last_failed_wal, failed_count, archived_count FROM pg_stat_archiver");
  const std::string& name = row.at(0);
  if (std::exchange(failed_count_, to_number(row.at(1))) == to_number(row.at(1))) return false;
  if (name.empty() || timeline_of(name) >= timeline || !data_.has(ready_file(name))) return false;
  Refusal& refusal = refusals_[name];
  if (std::exchange(refusal.archived_count, to_number(row.at(2))) != to_number(row.at(2))) ++refusal.times;
  refusal.retry_at = now() + kRetryPause;
  unqueue(data_, name);
  if (refusal.times < kRefusalsThatProveACopy) return true;
  mark_archived(data_, name);
  notify("archive_refused",
         fmt::format("The archive takes other files and refuses {}, so an earlier primary is taken to "
                     "have stored that. Check that the copy there is whole.",
                     name));
  return true;
}

void Archive::notify(const char* code, std::string text) { notices_[code] = {std::move(text), now()}; }

std::vector<Notice> Archive::notices() const {
  std::vector<Notice> notices;
  for (const auto& [code, notice] : notices_) {
    if (now() < notice.second + kNoticeLife) notices.push_back({code, notice.first});
  }
  return notices;
}

}  // namespace tanist::controller::postgresql
