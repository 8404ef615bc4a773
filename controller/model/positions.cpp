#include "controller/model/positions.h"

#include <algorithm>
#include <limits>

namespace tanist::controller {

std::optional<std::int64_t> shared_offset(const Position& position, const Position& reference) {
  if (position.lineage == reference.lineage) return position.offset;
  if (!reference.parent.empty() && position.lineage == reference.parent) {
    return std::min(position.offset, reference.branch);
  }
  if (position.parent.empty()) return std::nullopt;
  if (position.parent == reference.lineage) return position.branch;
  if (position.parent == reference.parent) return std::min(position.branch, reference.branch);
  return std::nullopt;
}

std::optional<std::int64_t> share_of(const ClusterState& state, const std::optional<Position>& position) {
  if (!position || !state.position) return std::nullopt;
  if (const auto shared = shared_offset(*position, *state.position)) return shared;
  for (const Ancestor& ancestor : state.ancestors) {
    if (ancestor.lineage == position->lineage) return std::min(position->offset, ancestor.end);
  }
  for (const Ancestor& ancestor : state.ancestors) {
    if (ancestor.lineage == position->parent) return std::min(position->branch, ancestor.end);
  }
  return std::nullopt;
}

std::int64_t shortfall(std::int64_t held, std::int64_t wanted) {
  if (held >= wanted) return 0;
  std::int64_t lag = 0;  // A hook may print any integer.
  return __builtin_sub_overflow(wanted, held, &lag) ? std::numeric_limits<std::int64_t>::max() : lag;
}

std::optional<std::int64_t> lag_behind(const Position& position, const std::optional<Position>& reference) {
  const std::optional<std::int64_t> held = reference ? shared_offset(position, *reference) : std::nullopt;
  return held ? std::optional(shortfall(*held, reference->offset)) : std::nullopt;
}

bool has_fallen(const std::optional<Position>& position, const std::optional<Position>& reference) {
  return position && reference && position->lineage == reference->lineage &&
         position->offset < reference->offset;
}

bool has_reached(const std::optional<Position>& position, const std::optional<Position>& target) {
  return !target || (position && shared_offset(*position, *target) >= target->offset);
}

std::optional<Position> promotable_position(const Observation& seen) {
  std::optional<Position> position = seen.position;
  if (position && seen.whole) position->offset = *seen.whole;
  return position;
}

Position traced(const Position& position, const Position& earlier, const Position& reference) {
  if (shared_offset(position, reference)) return position;
  const bool same = position.lineage == earlier.lineage;
  if (!same && (position.parent.empty() || position.parent != earlier.lineage)) return position;
  Position descendant = position;
  descendant.parent = earlier.parent;
  descendant.branch = std::min(earlier.branch, same ? position.offset : position.branch);
  return shared_offset(descendant, reference) ? descendant : position;
}

}  // namespace tanist::controller
