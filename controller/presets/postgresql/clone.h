#pragma once

#include "controller/model/task.h"
#include "controller/presets/postgresql/progress_deadline.h"
#include "controller/presets/postgresql/source.h"

// Replacing a data directory by a copy of the active's. The caller is in charge of the site.
namespace tanist::controller::postgresql {

// For a directory with no data. It tries clone_command, then a standby, and then the active. It deletes
// nothing but what discard() or an earlier attempt has left.
void clone(LocalDatabase& db, Source& source, const Cloning& cloning, const Deadline& deadline);
// Stops the server, saves its data aside, and gives that up for clone() to delete. It first tries all that
// the clone will need, and changes nothing if any of that fails.
void discard(LocalDatabase& db, Source& source, const ProgressDeadline& progress);

}  // namespace tanist::controller::postgresql
