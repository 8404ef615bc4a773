#include "controller/presets/postgresql/timelines.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

namespace tanist::controller::postgresql {
namespace {

constexpr int kLowBits = 32;
constexpr std::size_t kFieldDigits = 8;  // A segment's name has three fields.

std::string lineage_of(std::int64_t system, const Timeline& timeline) {
  return fmt::format("{}/{}/{:X}", system, timeline.id, timeline.begin);
}

}  // namespace

Ancestry::Ancestry(std::int64_t id, const std::string& history) {
  std::int64_t begin = 0;
  for (const absl::string_view line : absl::StrSplit(history, '\n')) {
    const std::vector<std::string> words = absl::StrSplit(line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    std::int64_t ancestor = 0;
    if (words.size() < 2 || !absl::SimpleAtoi(words[0], &ancestor)) continue;
    timelines_.push_back({ancestor, begin});
    begin = parse_lsn(words[1]);
  }
  timelines_.push_back({id, begin});
}

std::int64_t Ancestry::leaves(const Timeline& timeline) const {
  const auto found = std::ranges::find(timelines_, timeline);
  if (found == timelines_.end()) return 0;
  return *found == tip() ? std::numeric_limits<std::int64_t>::max() : std::next(found)->begin;
}

std::string Ancestry::segment_name(std::int64_t lsn, std::int64_t segment_size) const {
  const auto holder = std::find_if(timelines_.rbegin(), timelines_.rend(), [&](const Timeline& timeline) {
    return timeline.begin / segment_size <= lsn / segment_size;
  });
  return fmt::format("{:08X}{}", holder->id, segment_holding(lsn, segment_size));
}

Position Ancestry::position(std::int64_t system, std::int64_t lsn) const {
  const bool first = timelines_.size() == 1;
  return {.lineage = lineage_of(system, tip()),
          .offset = lsn,
          .parent = first ? "" : lineage_of(system, timelines_[timelines_.size() - 2]),
          .branch = tip().begin,
          .generation = tip().id};
}

std::int64_t parse_hex(const std::string& digits) { return std::strtoll(digits.c_str(), nullptr, 16); }

std::int64_t parse_lsn(const std::string& text) {
  return parse_hex(text) << kLowBits | parse_hex(text.substr(text.find('/') + 1));
}

std::string history_name(std::int64_t timeline) { return fmt::format("{:08X}.history", timeline); }

bool is_segment_name(const std::string& name) {
  return name.size() == 3 * kFieldDigits && name.find_first_not_of("0123456789ABCDEF") == std::string::npos;
}

std::int64_t timeline_of(const std::string& name) { return parse_hex(name.substr(0, kFieldDigits)); }

std::int64_t start_of(const std::string& name, std::int64_t segment_size) {
  return (parse_hex(name.substr(kFieldDigits, kFieldDigits)) << kLowBits) +
         parse_hex(name.substr(2 * kFieldDigits, kFieldDigits)) * segment_size;
}

std::string segment_holding(std::int64_t lsn, std::int64_t segment_size) {
  return fmt::format("{:08X}{:08X}", lsn >> kLowBits, static_cast<std::uint32_t>(lsn) / segment_size);
}

Ancestry ancestry_of(const DataDirectory& data, std::int64_t timeline) {
  return {timeline, data.read(history_file(timeline)).value_or("")};
}

std::vector<Ancestry> known_timelines(const DataDirectory& data) {
  std::vector<Ancestry> known{ancestry_of(data, data.control().timeline)};
  while (const auto history = data.read(history_file(known.back().tip().id + 1))) {
    known.emplace_back(known.back().tip().id + 1, *history);
  }
  return known;
}

const Ancestry& timeline_at(const DataDirectory& data, const std::vector<Ancestry>& known, std::int64_t lsn,
                            std::int64_t segment_size) {
  const auto latest = std::find_if(known.rbegin(), known.rend(), [&](const Ancestry& later) {
    return !later.is_placeholder() && lsn > later.tip().begin &&
           data.has(fmt::format("pg_wal/{:08X}{}", later.tip().id, segment_holding(lsn - 1, segment_size)));
  });
  return latest != known.rend() ? *latest : known.front();
}

std::vector<std::int64_t> fill_histories(const DataDirectory& data, std::int64_t below) {
  std::vector<std::int64_t> filled;
  for (std::int64_t skipped = data.control().timeline + 1; skipped < below; ++skipped) {
    if (data.has(history_file(skipped))) continue;
    data.write(history_file(skipped),
               "# Skipped by Tanist, since another server may have used this number.\n");
    filled.push_back(skipped);
  }
  return filled;
}

void adopt_histories(const DataDirectory& data, const Histories& histories) {
  for (const auto& [timeline, history] : histories) {
    if (data.read(history_file(timeline)) != history) data.write(history_file(timeline), history);
  }
}

}  // namespace tanist::controller::postgresql
