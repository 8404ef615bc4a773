#include "controller/failover/report/twin_watch.h"

#include <algorithm>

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
  if (position) {
    rename_if_twin(position->lineage, position->generation);
    rename_if_twin(position->parent, std::nullopt);
  }
  // A node that has never followed has no memory yet to keep them in.
  const ClusterState& state = facts_.view.cluster_state();
  if (!stray_lineages_.empty() && !facts_.self.persisted && facts_.is_managed() &&
      share_of(state, facts_.service.seen().position))
    state_file_.remember(state);
  state_file_.remember_stray_lineages(stray_lineages_);
  return position;
}

void TwinWatch::note_stray_lineage() {
  const Observation& seen = facts_.service.seen();
  // The preset lets no twin stream.
  if (facts_.service.armed() || seen.has_data == false || seen.replicating == true)
    return stray_lineages_.clear();
  if (!seen.position || (seen.role != ServiceRole::active && !seen.ran_as_primary)) return;
  const Position& position = *seen.position;
  if (lists(position.lineage) || lists(own_name(position.lineage))) return;
  std::erase_if(stray_lineages_, [&](const std::string& lineage) {
    return lineage != position.parent && lineage != own_name(position.parent);
  });
  stray_lineages_.push_back(position.lineage);
}

// It keeps its new name, since after one more failover the cluster state no longer shows whose it was.
void TwinWatch::rename_if_twin(std::string& lineage, std::optional<std::int64_t> generation) {
  if (lists(lineage) && is_anothers(lineage, generation))
    std::ranges::replace(stray_lineages_, lineage, own_name(lineage));
  if (lists(own_name(lineage))) lineage = own_name(lineage);
}

bool TwinWatch::lists(const std::string& lineage) const {
  return std::ranges::count(stray_lineages_, lineage) > 0;
}

std::string TwinWatch::own_name(const std::string& lineage) const {
  return lineage + "@" + facts_.self.name();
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
