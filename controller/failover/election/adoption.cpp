#include "controller/failover/election/adoption.h"

#include <fmt/core.h>

namespace tanist::controller {

std::optional<std::string> obstacle_to_adoption(const Facts& facts) {
  const ClusterState& state = facts.cluster_state();
  std::vector<std::string> needed = state.known_nodes;
  if (state.last) needed.push_back(state.last->holder.node);
  for (const std::string& name : needed) {
    if (facts.is_away(name)) {
      return fmt::format(
          "{0} is away and may be active; start its sidecar or, if it is gone for good, run "
          "`tanist forget {0}`",
          name);
    }
  }
  const std::vector<const NodeRecord*> primaries = facts.primaries();
  if (primaries.size() > 1)
    return fmt::format("both {} and {} are active; demote one", primaries[0]->name(), primaries[1]->name());
  if (primaries.empty() || primaries.front()->has_data.value_or(true)) return std::nullopt;
  for (const NodeRecord* node : facts.view.nodes()) {
    if (node->has_data == true && node->name() != primaries.front()->name())
      return fmt::format("{} is active and empty, while {} holds data", primaries.front()->name(),
                         node->name());
  }
  return std::nullopt;
}

std::optional<Reason> wait_for_adoption(const Facts& facts) {
  const auto because = [](std::string clause) {
    return Reason{.why = Why::adopting, .detail = std::move(clause)};
  };
  if (!facts.is_adopting()) return Reason{Why::left};
  if (auto obstacle = obstacle_to_adoption(facts)) return because(*obstacle);
  // The guard would go on with that, and kill the active that had just been adopted.
  if (facts.service.armed()) return because("the service here has yet to finish a demotion");
  for (const NodeRecord* other : facts.others()) {
    if (other->service == ServiceRole::active)
      return because(other->name() + " is to be adopted as the active");
    if (!other->demoted || other->hands_off)
      return because(other->name() + " has yet to show that it is not active");
  }
  return std::nullopt;
}

bool must_keep_hands_off(const Facts& facts) {
  if (!facts.is_adopting()) return facts.cluster_state().management == Management::left;
  const Observation& seen = facts.service.seen();
  if (seen.role != ServiceRole::unknown) return seen.role == ServiceRole::active;
  // A service that can never tell its role is demoted, as at any start of its sidecar.
  const config::Settings& settings = *facts.settings;
  return !facts.service.known() || settings.preset || settings.hooks.role ||
         (settings.resources_are_the_service() &&
          std::ranges::any_of(settings.resources, &config::Resource::monitored));
}

}  // namespace tanist::controller
