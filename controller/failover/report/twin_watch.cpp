#include "controller/failover/report/twin_watch.h"

#include <algorithm>
#include <utility>

#include "controller/model/positions.h"

namespace tanist::controller {

TwinWatch::TwinWatch(const Facts& facts, StateFileWriter& state_file)
    : facts_(facts),
      state_file_(state_file),
      stray_lineages_(facts.self.persisted ? facts.self.persisted->stray_lineages
                                           : std::vector<std::string>()) {}

std::optional<Position> TwinWatch::advance() {
  std::optional<Position> position = facts_.service.seen().position;
  if (!facts_.capabilities().manages_replication) return position;
  note_stray_lineage();
  if (!position) return position;
  const auto rename_twin = [&](std::string& lineage, std::optional<std::int64_t> generation) {
    if (std::ranges::count(stray_lineages_, lineage) > 0 && is_anothers(lineage, generation))
      lineage += "@" + facts_.self.name();
  };
  rename_twin(position->lineage, position->generation);
  rename_twin(position->parent, std::nullopt);
  return position;
}

void TwinWatch::note_stray_lineage() {
  const Observation& seen = facts_.service.seen();
  strayed_ |= seen.role == ServiceRole::active || seen.ran_as_primary;
  // The preset lets no twin stream.
  if (facts_.service.armed() || seen.has_data == false || seen.replicating == true) {
    strayed_ = false;
    stray_lineages_.clear();
  } else if (seen.position && std::exchange(strayed_, false)) {
    std::erase_if(stray_lineages_,
                  [&](const std::string& lineage) { return lineage != seen.position->parent; });
    stray_lineages_.push_back(seen.position->lineage);
  }
  // A node that has never followed has no memory yet to keep this in.
  const ClusterState& state = facts_.view.cluster_state();
  if (!stray_lineages_.empty() && !facts_.self.persisted && facts_.is_managed() &&
      share_of(state, seen.position))
    state_file_.remember(state);
  state_file_.remember_stray_lineages(stray_lineages_);
}

// Whether the cluster state has this lineage, or its number, down to another node's promotion.
bool TwinWatch::is_anothers(const std::string& lineage, std::optional<std::int64_t> generation) const {
  const ClusterState& state = facts_.cluster_state();
  if (!state.last) return false;
  // A node that was renamed keeps its state directory.
  const Identity& holder = state.last->holder;
  const auto is_self = [&](const std::string& node) {
    return node == facts_.self.name() ||
           (node == holder.node && holder.installation_id == facts_.self.identity.installation_id);
  };
  if (generation == state.generation) return !is_self(holder.node);
  // After a wipe there are no notes, and the position may be that of an earlier active.
  return state.position && lineage == state.position->lineage && !is_self(state.last_active) &&
         state.note_on(state.last_active) != nullptr;
}

}  // namespace tanist::controller
