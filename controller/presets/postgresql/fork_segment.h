#pragma once

#include "controller/presets/postgresql/data_directory.h"
#include "controller/presets/postgresql/source.h"

namespace tanist::controller::postgresql {

// A standby's first step on a new timeline is to fill a whole WAL segment with zeros, and the new primary's
// commits wait for that. This makes the segment beforehand, by allocating it, from the standby's own WAL.
//
// The standby must hold all of `own` up to the fork, or it would read zeros in place of the rest. Nothing is
// done unless the source's timeline forks straight from `own`. A failure only costs that time, so it is not
// reported.
void prepare_fork_segment(const DataDirectory& data, const Ancestry& own, const Source& source);

}  // namespace tanist::controller::postgresql
