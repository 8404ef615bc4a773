#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "controller/services/saved_data.h"

namespace tanist::controller::redis {

// Builds an RDB file from replies to DUMP, which hold values in that file's own encoding. The file takes its
// version from them. Trouble is left in the SavedCopy.
class RdbWriter {
 public:
  explicit RdbWriter(SavedCopy& copy) : copy_(copy) {}

  void add_functions(std::string_view dumped);
  // Redis refuses a file that has a key twice. The time is in Unix milliseconds.
  void add_key(int database, std::string_view key, std::string_view dumped,
               std::optional<std::int64_t> expires_at);
  void finish();

 private:
  std::string_view unwrap(std::string_view dumped);
  void begin(int version);
  void put_length(std::uint64_t length);
  void put(std::string_view bytes);

  SavedCopy& copy_;
  bool begun_ = false;
  std::optional<int> database_;
  std::string unwritten_;
};

}  // namespace tanist::controller::redis
