#include "controller/failover/election/successor.h"

#include <tuple>

namespace tanist::controller {
namespace {

bool has_fresher_data(const Ranking& ranking, NodeRecord node, const NodeRecord& than) {
  node.priority = than.priority;
  node.health = than.health;
  node.hazardous = than.hazardous;
  return ranking.merit(node, than) > 0;
}

}  // namespace

const NodeRecord& choose_successor(const Facts& facts, const Ranking& ranking, const std::string& poll,
                                   const std::string& declined_by) {
  const NodeRecord* best = &facts.self;
  for (const NodeRecord* other : facts.others()) {
    if (other->answered != poll || other->name() == declined_by || !ranking.eligible(*other)) continue;
    // To choose a node that a pause holds back leaves the cluster with no active. Only lost data would be
    // worse.
    if (facts.held_by_pause(other->name()) && !has_fresher_data(ranking, *other, facts.self)) continue;
    if (ranking.merit(*other, *best) > 0) best = other;
  }
  return *best;
}

const NodeRecord* choose_handover_successor(const std::vector<const NodeRecord*>& candidates,
                                            const Ranking& ranking, const Poll& poll) {
  const auto rank = [&](const NodeRecord& node) {
    const bool ready = has_caught_up(node, poll);
    return std::tuple(ready, ready && !node.hazardous, ready && node.health == healthcheck::State::healthy,
                      ready ? node.priority : 0);
  };
  const NodeRecord* best = nullptr;
  for (const NodeRecord* node : candidates) {
    if (best == nullptr || rank(*node) > rank(*best) ||
        (rank(*node) == rank(*best) && ranking.goes_before(*node, *best)))
      best = node;
  }
  return best;
}

bool has_caught_up(const NodeRecord& node, const Poll& poll) {
  return node.answered == poll.id && has_reached(node.position, poll.target);
}

}  // namespace tanist::controller
