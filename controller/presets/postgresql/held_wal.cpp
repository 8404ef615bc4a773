#include "controller/presets/postgresql/held_wal.h"

#include <algorithm>

#include "controller/presets/postgresql/programs.h"

namespace tanist::controller::postgresql {
namespace {

std::vector<Timeline> tips_of(const std::vector<Ancestry>& known) {
  std::vector<Timeline> tips(known.size());
  std::ranges::transform(known, tips.begin(), &Ancestry::tip);
  return tips;
}

}  // namespace

void HeldWal::begin(const Deadline& deadline) {
  const DataDirectory& data = db_.data;
  const std::map<std::string, std::string> printed = control_data(db_, deadline);
  const std::int64_t segment_size = to_number(printed.at("Bytes per WAL segment"));
  least_lsn_ = parse_lsn(printed.at("Minimum recovery ending location"));
  least_timeline_ = to_number(printed.at("Min recovery ending loc's timeline"));
  from_backup_ = data.has("backup_label") || parse_lsn(printed.at("Backup start location")) != 0;

  const std::int64_t checkpoint = data.control().checkpoint;
  const std::vector<Ancestry> known = known_timelines(data);
  known_ = tips_of(known);
  scans_.clear();
  for (const Ancestry& ancestry : known) {
    if (ancestry.leaves(known_.front()) <= checkpoint) continue;
    const bool entered = data.has("pg_wal/" + ancestry.segment_name(ancestry.tip().begin, segment_size));
    if (scans_.empty() || entered) scans_.emplace_back(data, ancestry, segment_size, checkpoint);
  }
}

std::optional<WalEnd> HeldWal::read(Duration span, const Deadline& deadline) {
  const DataDirectory& data = db_.data;
  // A server that runs may have gone on, and removed the segment at which we had stopped.
  const std::int64_t checkpoint = data.control().checkpoint;
  if (scans_.empty() || from_backup_ || scans_.back().end() < checkpoint ||
      known_ != tips_of(known_timelines(data)))
    begin(deadline);
  const Instant until = now() + span;
  auto scan = scans_.rbegin();
  // A standby hears of a timeline before it gets there, if ever.
  for (;; ++scan) {
    if (!scan->advance(until) && !from_backup_) return std::nullopt;
    if (std::next(scan) == scans_.rend() || scan->end() > scan->ancestry().tip().begin) break;
  }
  WalEnd end{scan->ancestry(), std::max({scan->end(), least_lsn_, checkpoint + 1})};
  end.consistent = !from_backup_ && end.lsn == scan->end();
  if (least_timeline_ > end.ancestry.tip().id && least_lsn_ >= scan->end())
    end.ancestry = ancestry_of(data, least_timeline_);
  return end;
}

WalEnd find_wal_end(const LocalDatabase& db, const Deadline& deadline) {
  constexpr Duration kSlice = 100ms;
  for (HeldWal held(db);;) {
    if (std::optional<WalEnd> end = held.read(kSlice, deadline)) return std::move(*end);
    deadline.check("the WAL to be read");
  }
}

}  // namespace tanist::controller::postgresql
