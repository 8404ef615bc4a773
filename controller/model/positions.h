#pragma once

#include <cstdint>
#include <optional>

#include "controller/model/records.h"

// Comparing positions, which may lie on different lineages.
namespace tanist::controller {

// How much of the reference's history a position holds. Absent when the two are not related.
std::optional<std::int64_t> shared_offset(const Position& position, const Position& reference);
// The same against the cluster state's position, also by way of the lineages that it descends from.
std::optional<std::int64_t> share_of(const ClusterState& state, const std::optional<Position>& position);

// How far `held` falls short of `wanted`, and 0 if it does not.
std::int64_t shortfall(std::int64_t held, std::int64_t wanted);
std::optional<std::int64_t> lag_behind(const Position& position, const std::optional<Position>& reference);
bool has_reached(const std::optional<Position>& position, const std::optional<Position>& target);
// Whether it lies before the reference on the same lineage, which only a loss of data explains in an active.
bool has_fallen(const std::optional<Position>& position, const std::optional<Position>& reference);

// What a promotion must keep. No promotion can keep part of a record.
std::optional<Position> promotable_position(const Observation& seen);

// A service names one parent, and forgets even that when it restarts. If that loses its tie to the reference,
// this restores the tie from an earlier position of the same service.
Position traced(const Position& position, const Position& earlier, const Position& reference);

}  // namespace tanist::controller
