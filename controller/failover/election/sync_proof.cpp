#include "controller/failover/election/sync_proof.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/model/positions.h"

namespace tanist::controller {
namespace {

class Witnesses {
 public:
  Witnesses(const std::vector<const MemberRecord*>& members, const std::string& poll)
      : members_(members), poll_(poll) {}

  [[nodiscard]] std::optional<Position> position_of(const std::string& node) const {
    const auto found = std::ranges::find(members_, node, &MemberRecord::name);
    if (found == members_.end()) return std::nullopt;
    if ((*found)->service != ServiceRole::standby && !(*found)->resumable) return std::nullopt;
    return poll_.empty() || (*found)->answered == poll_ ? (*found)->position : std::nullopt;
  }

 private:
  const std::vector<const MemberRecord*>& members_;
  const std::string& poll_;
};

Proof prove_by_standbys(const Quorum& quorum, const Position& held, const Witnesses& witnesses) {
  const bool on_primarys_lineage = held.generation >= quorum.generation;
  if (!quorum.covered || !(on_primarys_lineage || has_reached(held, quorum.floor))) {
    return {fmt::format("some may be only on {}", quorum.primary)};
  }
  Proof proof{.by_standbys = true};
  for (const std::string& standby : quorum.standbys) {
    const std::optional<Position> theirs = witnesses.position_of(standby);
    if (!theirs) return {fmt::format("some may be only on {} and {}", quorum.primary, standby)};
    // One that never reached the primary's lineage has acknowledged none of it.
    if (on_primarys_lineage && theirs->generation < quorum.generation) continue;
    if (!has_reached(held, theirs)) proof = {.gap = standby + " holds more", .outrun_by = standby};
  }
  return proof;
}

}  // namespace

Proof prove(const Quorum& quorum, const MemberRecord& candidate,
            const std::vector<const MemberRecord*>& members, const std::string& poll) {
  if (!candidate.position) return {"it tells no position"};
  const Witnesses witnesses(members, poll);
  Proof proof = prove_by_standbys(quorum, *candidate.position, witnesses);
  if (proof.by_standbys) return proof;
  const std::optional<Position> primarys = witnesses.position_of(quorum.primary);
  if (primarys && has_reached(candidate.position, primarys)) return {};
  return proof;
}

}  // namespace tanist::controller
