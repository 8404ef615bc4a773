#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/model/lsn.h"
#include "controller/model/observation.h"
#include "controller/presets/postgresql/data_directory.h"

namespace tanist::controller::postgresql {

// A number alone does not name a timeline: two servers that never met can both take the next one.
struct Timeline {
  std::int64_t id = 1;
  std::int64_t begin = 0;

  bool operator==(const Timeline&) const = default;
};

// A timeline and those that it descends from.
class Ancestry {
 public:
  // From the text of the timeline's history file, which the first has none of.
  Ancestry(std::int64_t id, const std::string& history);

  [[nodiscard]] const Timeline& tip() const { return timelines_.back(); }
  // Where it leaves that timeline: never for its tip, and at once for one that it was never on.
  [[nodiscard]] std::int64_t leaves(const Timeline& timeline) const;
  // The name of the segment with that LSN. Where a timeline forks, the later one has the whole segment.
  [[nodiscard]] std::string segment_name(std::int64_t lsn, std::int64_t segment_size) const;
  // Its file only keeps the number from being used.
  [[nodiscard]] bool is_placeholder() const { return tip().id > 1 && timelines_.size() == 1; }
  [[nodiscard]] Position position(std::int64_t system, std::int64_t lsn) const;

 private:
  std::vector<Timeline> timelines_;
};

using Histories = std::map<std::int64_t, std::string>;  // By timeline.

std::int64_t parse_hex(const std::string& digits);
std::int64_t parse_lsn(const std::string& text);
std::string history_name(std::int64_t timeline);
inline std::string history_file(std::int64_t timeline) { return "pg_wal/" + history_name(timeline); }
bool is_segment_name(const std::string& name);
// These two take the name of a file in pg_wal. The second needs a segment's.
std::int64_t timeline_of(const std::string& name);
std::int64_t start_of(const std::string& name, std::int64_t segment_size);
// A segment's name, less the timeline that it begins with.
std::string segment_holding(std::int64_t lsn, std::int64_t segment_size);

Ancestry ancestry_of(const DataDirectory& data, std::int64_t timeline);
// The last checkpoint's timeline, and each later one that PostgreSQL would find the history of.
std::vector<Ancestry> known_timelines(const DataDirectory& data);
// Which of them the log is on where it ends. A standby hears of a timeline before it gets there, if ever.
const Ancestry& timeline_at(const DataDirectory& data, const std::vector<Ancestry>& known, std::int64_t lsn,
                            std::int64_t segment_size);

// Writes a placeholder for each number below that one which has no history file, and returns those numbers.
// PostgreSQL counts timelines up until one has none: so does a promotion, and so does a restore.
std::vector<std::int64_t> fill_histories(const DataDirectory& data, std::int64_t below);
// Gives a stopped server these history files, and leaves it any later ones.
void adopt_histories(const DataDirectory& data, const Histories& histories);

}  // namespace tanist::controller::postgresql
