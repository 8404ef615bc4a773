#pragma once

#include "controller/presets/postgresql/local_database.h"
#include "controller/presets/postgresql/progress_deadline.h"
#include "controller/presets/postgresql/timelines.h"

// Copies what a stopped server is about to lose into the state directory, and notes the outcome in the site.
// A copy that is past the bound is passed over. Any other failure throws, and then nothing may be erased.
namespace tanist::controller::postgresql {

// The segments with WAL that the active's timeline lacks.
void save_diverged_wal(LocalDatabase& db, const Ancestry& active, const Deadline& deadline);
// The whole directory if there is room for it, and otherwise those segments.
void save_data_directory(LocalDatabase& db, const Ancestry& active, const ProgressDeadline& progress);

}  // namespace tanist::controller::postgresql
