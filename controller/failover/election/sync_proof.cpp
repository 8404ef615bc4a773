#include "controller/failover/election/sync_proof.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "controller/model/positions.h"

namespace tanist::controller {
namespace {

class Answers {
 public:
  Answers(const std::vector<const NodeRecord*>& nodes, const std::string& poll)
      : nodes_(nodes), poll_(poll) {}

  [[nodiscard]] std::optional<Position> position_of(const std::string& node) const {
    const auto found = std::ranges::find(nodes_, node, &NodeRecord::name);
    if (found == nodes_.end()) return std::nullopt;
    if ((*found)->service != ServiceRole::standby && !(*found)->resumable) return std::nullopt;
    return poll_.empty() || (*found)->answered == poll_ ? (*found)->position : std::nullopt;
  }

  [[nodiscard]] bool still_runs(const std::string& run) const {
    return std::ranges::count(nodes_, run, &NodeRecord::instance) > 0;
  }

 private:
  const std::vector<const NodeRecord*>& nodes_;
  const std::string& poll_;
};

// A promotion by hand also raises a node's generation, and may have branched off before the floor. After a
// second one, its position no longer shows where.
bool may_have_branched_before(const Position& held, const std::optional<Position>& floor) {
  return floor && held.lineage != floor->lineage && !has_reached(held, floor);
}

Proof prove_by_standbys(const SyncStandbySet& sync_standbys, const NodeRecord& candidate,
                        const Answers& answers) {
  const Position& held = *candidate.position;
  // After two promotions that never served, the primary's position no longer names the floor's lineage.
  const bool begun_here = candidate.name() == sync_standbys.primary &&
                          held.generation == sync_standbys.generation && sync_standbys.floor &&
                          held.parent != sync_standbys.floor->lineage;
  const bool on_primarys_lineage = begun_here || (held.generation >= sync_standbys.generation &&
                                                  !may_have_branched_before(held, sync_standbys.floor));
  if (!sync_standbys.covered || !(on_primarys_lineage || has_reached(held, sync_standbys.floor))) {
    return {fmt::format("some may be only on {}", sync_standbys.primary)};
  }
  Proof proof{.by_standbys = true};
  for (const std::string& standby : sync_standbys.standbys) {
    const std::optional<Position> theirs = answers.position_of(standby);
    if (!theirs) return {fmt::format("some may be only on {} and {}", sync_standbys.primary, standby)};
    // One that never reached the primary's lineage has acknowledged none of it.
    if (on_primarys_lineage && theirs->generation < sync_standbys.generation) continue;
    if (!has_reached(held, theirs)) proof = {.gap = standby + " holds more", .outrun_by = standby};
  }
  if (!std::ranges::all_of(sync_standbys.standby_runs, std::bind_front(&Answers::still_runs, &answers)))
    return {fmt::format("some may be only on {}, since a standby has restarted", sync_standbys.primary)};
  return proof;
}

}  // namespace

Proof prove_holds_all_commits(const SyncStandbySet& sync_standbys, const NodeRecord& candidate,
                              const std::vector<const NodeRecord*>& nodes, const std::string& poll) {
  if (!candidate.position) return {"it tells no position"};
  const Answers answers(nodes, poll);
  Proof proof = prove_by_standbys(sync_standbys, candidate, answers);
  if (proof.by_standbys) return proof;
  const std::optional<Position> primarys = answers.position_of(sync_standbys.primary);
  const bool whole = sync_standbys.primary_run.empty() || answers.still_runs(sync_standbys.primary_run);
  if (primarys && whole && has_reached(candidate.position, primarys)) return {};
  return proof;
}

}  // namespace tanist::controller
