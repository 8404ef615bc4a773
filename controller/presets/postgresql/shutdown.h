#pragma once

#include <vector>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/progress_deadline.h"

namespace tanist::controller::postgresql {

// A fast shutdown, up to its checkpoint. It ends `senders` if they hold that up. If nothing else gets on
// either, it ends the server at once, and returns false.
bool shut_down(const DataDirectory& data, const std::vector<pid_t>& senders,
               const ProgressDeadline& progress);

// Leaves no process of a server, whether it runs, has shut down or has crashed. Its archiver may finish the
// file in hand, since a half-written one can block the archive. Whichever server is the primary next does the
// rest.
void finish_shutdown(const DataDirectory& data, const ProgressDeadline& progress);

}  // namespace tanist::controller::postgresql
