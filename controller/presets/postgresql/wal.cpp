#include "controller/presets/postgresql/wal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "controller/presets/postgresql/deadline.h"

namespace tanist::controller::postgresql {
namespace {

// A segment's first page has this after its header.
struct SegmentHeader {
  std::int64_t system;
  std::uint32_t segment_size;
  std::uint32_t page_size;
};

struct RecordHeader {
  std::uint32_t length;  // With this header.
  std::uint32_t transaction;
  std::int64_t previous;
  std::uint8_t info;
  std::uint8_t resource_manager;
  std::uint16_t padding;
  std::uint32_t checksum;
};

constexpr std::int64_t kPageHeaderBytes = 24;
constexpr std::int64_t kAlignment = 8;
constexpr std::uint32_t kSmallestPage = 1024;
constexpr std::uint32_t kLargestPage = 65536;
constexpr std::uint16_t kContinuesRecord = 0x1;
constexpr std::uint16_t kOverwritesRecord = 0x8;

// The rest of the segment is padding.
bool is_switch(const RecordHeader& record) {
  return record.resource_manager == 0 && (record.info & 0xF0) == 0x40;
}

std::int64_t round_up(std::int64_t lsn, std::int64_t unit) { return (lsn + unit - 1) / unit * unit; }

// CRC-32C, which no library that we link has.
std::uint32_t extend_checksum(std::uint32_t checksum, std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) table[byte] = (table[byte] >> 1) ^ ((table[byte] & 1) * 0x82F63B78);
    }
    return table;
  }();
  for (const char byte : bytes)
    checksum = kTable[(checksum ^ static_cast<std::uint8_t>(byte)) & 0xFF] ^ (checksum >> 8);
  return checksum;
}

bool read_at(const UniqueFd& file, void* into, std::size_t size, std::int64_t offset) {
  const ssize_t read = TEMP_FAILURE_RETRY(::pread(file.get(), into, size, offset));
  if (read < 0) throw std::system_error(errno, std::generic_category(), "cannot read the WAL");
  return read == static_cast<ssize_t>(size);
}

}  // namespace

bool WalScan::advance(Instant until, std::int64_t limit) {
  constexpr int kRecordsBetweenClocks = 256;
  limit_ = limit;
  page_start_ = segment_start_ = -1;  // More may have been written since.
  bool ended = false;
  for (int count = 1; !ended && (count % kRecordsBetweenClocks != 0 || now() < until); ++count)
    ended = !read_record();
  segment_ = UniqueFd();  // Or a segment that the server deletes would keep its room on the disk.
  return ended;
}

bool WalScan::read_record() {
  cursor_ = end_;
  abandoned_ = false;
  const bool verified = limit_ == kUnbounded;
  std::string head;
  RecordHeader record{.length = sizeof record};
  std::uint32_t checksum = ~0U;
  std::int64_t begin = 0;
  for (std::int64_t taken = 0; taken < record.length;) {
    const bool in_head = head.size() < sizeof record;
    const std::string_view bytes = take(record.length - taken, taken > 0);
    if (abandoned_) end_ = cursor_;
    if (bytes.empty()) return abandoned_;
    if (taken == 0) begin = cursor_ - std::ssize(bytes);
    taken += std::ssize(bytes);
    if (!in_head && verified) checksum = extend_checksum(checksum, bytes);
    if (!in_head || head.append(bytes).size() < sizeof record) continue;
    std::memcpy(&record, head.data(), sizeof record);
    // A recycled segment holds old records that are sound in themselves.
    if (record.length < sizeof record || record.previous != last_record_.value_or(record.previous))
      return false;
  }
  head.resize(offsetof(RecordHeader, checksum));
  if (verified && ~extend_checksum(checksum, head) != record.checksum) return false;
  last_record_ = begin;
  end_ = round_up(cursor_, is_switch(record) ? segment_size_ : kAlignment);
  return true;
}

std::string_view WalScan::take(std::int64_t wanted, bool continued) {
  if (cursor_ >= limit_ || !load_page()) return {};
  if (cursor_ == page_start_) {
    PageHeader header{};
    std::memcpy(&header, page_.data(), sizeof header);
    if (continued != ((header.flags & kContinuesRecord) != 0)) {
      abandoned_ = continued && (header.flags & kOverwritesRecord) != 0;
      return {};
    }
    cursor_ +=
        kPageHeaderBytes + (cursor_ == segment_start_ ? static_cast<std::int64_t>(sizeof(SegmentHeader)) : 0);
  }
  const std::int64_t size = std::min({wanted, page_start_ + std::ssize(page_) - cursor_, limit_ - cursor_});
  if (size <= 0) return {};
  return std::string_view(page_).substr(std::exchange(cursor_, cursor_ + size) - page_start_, size);
}

bool WalScan::load_page() {
  if (page_start_ >= 0 && cursor_ >= page_start_ && cursor_ < page_start_ + std::ssize(page_)) return true;
  page_start_ = -1;
  if (const std::int64_t start = cursor_ - cursor_ % segment_size_; start != segment_start_) {
    const std::filesystem::path file = data_.path / "pg_wal" / ancestry_.segment_name(start, segment_size_);
    segment_ = UniqueFd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!segment_ && errno != ENOENT) throw std::system_error(errno, std::generic_category(), file.native());
    SegmentHeader header{};
    if (!segment_ || !read_at(segment_, &header, sizeof header, kPageHeaderBytes)) return false;
    if (!std::has_single_bit(header.page_size) || header.page_size < kSmallestPage ||
        header.page_size > kLargestPage)
      return false;
    page_.resize(header.page_size);
    segment_start_ = start;
  }
  const std::int64_t start = cursor_ - cursor_ % std::ssize(page_);
  if (!read_at(segment_, page_.data(), page_.size(), start - segment_start_)) return false;
  PageHeader header{};
  std::memcpy(&header, page_.data(), sizeof header);
  if (header.magic != 0 && header.address == start) page_start_ = start;
  return page_start_ >= 0;
}

}  // namespace tanist::controller::postgresql
