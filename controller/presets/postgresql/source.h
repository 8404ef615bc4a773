#pragma once

#include <cstdint>
#include <string>

#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/local_database.h"
#include "controller/presets/postgresql/timelines.h"

namespace tanist::controller::postgresql {

// The active, as it described itself.
struct Source {
  std::string node;
  Endpoint address;
  Connection connection;
  std::int64_t system = 0;
  std::int64_t timeline = 0;
  std::int64_t segment_size = 0;
  std::string oldest_segment;  // As segment_holding() names them.
  Histories histories;

  [[nodiscard]] Ancestry ancestry() const { return {timeline, timeline > 1 ? histories.at(timeline) : ""}; }
};

// Throws unless it is a primary.
Source ask_source(const LocalDatabase& db, const std::string& node, const Endpoint& address,
                  const Deadline& deadline);

}  // namespace tanist::controller::postgresql
