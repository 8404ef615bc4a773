#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "controller/presets/postgresql/local_database.h"
#include "support/log.h"

namespace tanist::controller::postgresql {

// While it lasts, the status shows slow work on the data directory. It takes a program's "(42%)" into that,
// and now and then into the log.
class Activity {
 public:
  Activity(LocalDatabase& db, std::string activity) : db_(db), activity_(std::move(activity)) { show(0); }
  ~Activity() { db_.set_activity(""); }
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

  void hear(const std::string& line) {
    const std::size_t end = line.find("%)");
    if (end == std::string::npos) return;
    const std::size_t begin = line.rfind('(', end) + 1;
    show(to_number(line.substr(begin, end - begin)));
  }

 private:
  static constexpr int kPercentBetweenLogLines = 10;

  void show(std::int64_t percent) {
    const std::string text = fmt::format("{} ({}% done)", activity_, percent);
    db_.set_activity(text);
    if (percent < next_logged_) return;
    next_logged_ = percent - percent % kPercentBetweenLogLines + kPercentBetweenLogLines;
    log::info("The data directory {}.", text);
  }

  LocalDatabase& db_;
  std::string activity_;
  std::int64_t next_logged_ = 0;
};

}  // namespace tanist::controller::postgresql
