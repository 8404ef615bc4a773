#pragma once

#include "controller/presets/postgresql/source.h"

namespace tanist::controller::postgresql {

// Only a new clone can help.
struct BeyondRepair : Failure {
  using Failure::Failure;
};

// Undoes what a stopped server has that the source lacks, once that is saved aside. The node keeps its own
// configuration. The caller is in charge of the site.
void rewind(LocalDatabase& db, Source& source, const Deadline& deadline);

}  // namespace tanist::controller::postgresql
