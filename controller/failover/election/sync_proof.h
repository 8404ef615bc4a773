#pragma once

#include <string>
#include <vector>

#include "controller/model/records.h"

namespace tanist::controller {

struct Proof {
  std::string gap;  // What is missing, as a clause. Empty when the proof holds.
  bool by_standbys = false;
  std::string outrun_by;  // Set when all that is wrong is that this standby holds more.
};

// Whether the candidate holds every acknowledged commit. It does if it holds all that the primary holds, or
// else the floor and all that each synchronous standby holds.
//
// That is a proof only for positions that were read after the primary was fenced, so `poll` names the poll
// that a node must have answered for its position to count. With none, the result is a forecast.
Proof prove_holds_all_commits(const SyncStandbySet& sync_standbys, const NodeRecord& candidate,
                              const std::vector<const NodeRecord*>& nodes, const std::string& poll);

}  // namespace tanist::controller
