#include "controller/failover/facts/state_file_writer.h"

namespace tanist::controller {

void StateFileWriter::remember(const ClusterState& state) {
  if (!state.last) return;
  const bool told = !service_.fingerprint().empty() || !persisted_;
  const std::string fingerprint = told ? service_.fingerprint() : persisted_->fingerprint;
  if (persisted_ && persisted_->cluster_id == state.cluster_id) {
    // The offset alone moves all the time, and is not worth a write to the disk.
    const auto lineage = [](const std::optional<Position>& at) { return at ? at->lineage : "-"; };
    const bool same = persisted_->last == *state.last && persisted_->known_nodes == state.known_nodes &&
                      lineage(persisted_->position) == lineage(state.position) &&
                      persisted_->fingerprint == fingerprint;
    if (same || persisted_->last.epoch > state.epoch()) return;
  }
  persisted_ =
      PersistedState{.cluster_id = state.cluster_id,
                     .last = *state.last,
                     .position = state.position,
                     .known_nodes = state.known_nodes,
                     .fingerprint = fingerprint,
                     .generation = state.generation,
                     .stray_lineages = persisted_ ? persisted_->stray_lineages : std::vector<std::string>()};
  step_.emit(Remember{*persisted_});
}

void StateFileWriter::remember_hands_off(bool on) {
  if (persisted_ && std::exchange(persisted_->left, on) != on) step_.emit(Remember{*persisted_});
}

void StateFileWriter::remember_stray_lineages(const std::vector<std::string>& lineages) {
  if (!persisted_ || persisted_->stray_lineages == lineages) return;
  persisted_->stray_lineages = lineages;
  step_.emit(Remember{*persisted_});
}

}  // namespace tanist::controller
