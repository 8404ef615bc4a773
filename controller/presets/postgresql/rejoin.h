#pragma once

#include "controller/model/task.h"
#include "controller/presets/postgresql/local_database.h"
#include "controller/presets/postgresql/progress_deadline.h"

// Work that may take long, and so goes on beside the guard's looks.
namespace tanist::controller::postgresql {

// Does whatever it takes for the server to stream from the task's active: clone, rewind, start, repoint.
void rejoin(LocalDatabase& db, const Task& follow, const ProgressDeadline& progress);
// Starts the server as a standby of whichever upstream it had.
void revive(LocalDatabase& db, const ProgressDeadline& progress);

}  // namespace tanist::controller::postgresql
