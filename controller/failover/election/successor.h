#pragma once

#include <string>
#include <vector>

#include "controller/failover/election/ranking.h"
#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// After a failure, the lock holder chooses, once it has fenced the old active. The successor is the eligible
// node of most merit among those that have answered its poll, or else this node itself. Ranking::merit() has
// the order.
//
// `declined_by` is a node that was passed the lock and did not take it.
const NodeRecord& choose_successor(const Facts& facts, const Ranking& ranking, const std::string& poll,
                                   const std::string& declined_by);

// In a handover, the active chooses among `candidates` while it still takes writes. Positions are still
// moving, so all that have reached the poll's target count as equally fresh. Among those, one with no unsafe
// setting goes first, then a healthy one, then the higher priority. Null if there is no candidate.
const NodeRecord* choose_handover_successor(const std::vector<const NodeRecord*>& candidates,
                                            const Ranking& ranking, const Poll& poll);

bool has_caught_up(const NodeRecord& node, const Poll& poll);

}  // namespace tanist::controller
