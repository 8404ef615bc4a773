#pragma once

#include <cstdint>
#include <string>

#include "controller/services/postgresql/connection.h"
#include "controller/services/postgresql/site.h"
#include "controller/services/postgresql/timelines.h"

// Bringing a data directory into line with the active's. The caller is in charge of the site. What is
// discarded is saved aside first.
namespace tanist::controller::postgresql {

// Only a new clone can help.
struct BeyondRepair : Failure {
  using Failure::Failure;
};

// The active, as it described itself.
struct Source {
  std::string node;
  Endpoint address;
  Connection connection;
  std::int64_t system = 0;
  std::int64_t timeline = 0;
  std::string oldest_segment;  // As segment_holding() names them.
  Histories histories;

  [[nodiscard]] Ancestry ancestry() const { return {timeline, timeline > 1 ? histories.at(timeline) : ""}; }
};

// For a directory with no data. It deletes nothing but an unfinished clone.
void clone(Site& site, Source& source, const Patience& patience);
// Stops the server and undoes what it has that the source lacks. The node keeps its own configuration.
void rewind(Site& site, Source& source, const Patience& patience);
// Stops the server and deletes its data.
void discard(Site& site, const Source& source, const Patience& patience);

}  // namespace tanist::controller::postgresql
