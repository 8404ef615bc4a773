#include "controller/presets/redis/rdb_writer.h"

#include <utility>

#include <endian.h>
#include <fmt/core.h>

namespace tanist::controller::redis {
namespace {

constexpr char kExpiresAtMillis = '\xFC';
constexpr char kSelectDatabase = '\xFE';
constexpr char kEndOfFile = '\xFF';
constexpr char kLongLength = '\x81';
constexpr std::uint64_t kLongestShortLength = 63;
// A version of two bytes, and a checksum of eight.
constexpr std::size_t kDumpFooterBytes = 10;
constexpr int kVersionOfRedis6 = 9;
constexpr int kFirstValkeyVersion = 80;
constexpr std::size_t kWriteSize = 256 << 10;

std::string bytes_of(std::uint64_t value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

}  // namespace

void RdbWriter::add_functions(std::string_view dumped) { put(unwrap(dumped)); }

void RdbWriter::add_key(int database, std::string_view key, std::string_view dumped,
                        std::optional<std::int64_t> expires_at) {
  const std::string_view typed_value = unwrap(dumped);
  if (typed_value.empty()) return copy_.give_up(SavedData::Outcome::failed, "DUMP gave no value");
  if (std::exchange(database_, database) != database) {
    unwritten_ += kSelectDatabase;
    put_length(database);
  }
  if (expires_at) put(kExpiresAtMillis + bytes_of(htole64(*expires_at)));
  put(typed_value.substr(0, 1));
  put_length(key.size());
  put(key);
  put(typed_value.substr(1));
}

// A checksum of zero says that there is none, as under "rdbchecksum no".
void RdbWriter::finish() {
  begin(kVersionOfRedis6);
  copy_.write(unwritten_ + kEndOfFile + bytes_of(0));
}

std::string_view RdbWriter::unwrap(std::string_view dumped) {
  if (dumped.size() < kDumpFooterBytes) return {};
  const std::size_t end = dumped.size() - kDumpFooterBytes;
  begin(static_cast<unsigned char>(dumped[end]) | static_cast<unsigned char>(dumped[end + 1]) << 8);
  return dumped.substr(0, end);
}

void RdbWriter::begin(int version) {
  if (std::exchange(begun_, true)) return;
  put(version >= kFirstValkeyVersion ? fmt::format("VALKEY{:03}", version)
                                     : fmt::format("REDIS{:04}", version));
}

void RdbWriter::put_length(std::uint64_t length) {
  put(length <= kLongestShortLength ? std::string(1, static_cast<char>(length))
                                    : kLongLength + bytes_of(htobe64(length)));
}

void RdbWriter::put(std::string_view bytes) {
  if (unwritten_.size() + bytes.size() < kWriteSize) {
    unwritten_ += bytes;
  } else {
    copy_.write(std::exchange(unwritten_, {}));
    copy_.write(bytes);
  }
}

}  // namespace tanist::controller::redis
