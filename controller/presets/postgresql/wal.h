#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "controller/presets/postgresql/data_directory.h"
#include "controller/presets/postgresql/timelines.h"
#include "support/spawn.h"
#include "support/time.h"

namespace tanist::controller::postgresql {

// How every page of WAL begins. Every version that we support lays out pages and records alike.
struct PageHeader {
  std::uint16_t magic;
  std::uint16_t flags;
  std::uint32_t timeline;
  std::int64_t address;
};

// Walks over the records in pg_wal, as a replay would, to find where the last whole one ends.
class WalScan {
 public:
  static constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

  // `start` is where a record begins, or where the one before it ends.
  WalScan(const DataDirectory& data, Ancestry ancestry, std::int64_t segment_size, std::int64_t start)
      : data_(data), ancestry_(std::move(ancestry)), segment_size_(segment_size), end_(start) {}

  // False if it had to stop at `until`. Up to a `limit`, the log is known to be written, so it is not
  // verified.
  bool advance(Instant until, std::int64_t limit = kUnbounded);
  [[nodiscard]] std::int64_t end() const { return end_; }
  [[nodiscard]] const Ancestry& ancestry() const { return ancestry_; }

 private:
  bool read_record();
  // Gives up to `wanted` bytes at the cursor, and none where the log ends.
  std::string_view take(std::int64_t wanted, bool continued);
  bool load_page();

  const DataDirectory& data_;
  Ancestry ancestry_;
  std::int64_t segment_size_;
  std::int64_t end_;
  std::optional<std::int64_t> last_record_;  // Where it begins.

  std::int64_t limit_ = kUnbounded;
  std::int64_t cursor_ = 0;
  bool abandoned_ = false;  // The server never finished the record, and went on at the cursor.
  UniqueFd segment_;
  std::int64_t segment_start_ = -1;
  std::string page_;
  std::int64_t page_start_ = -1;
};

}  // namespace tanist::controller::postgresql
