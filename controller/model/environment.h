#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/model/observation.h"
#include "support/command.h"
#include "support/endpoint.h"

// The TANIST_* variables that hooks, checks, fencers and clone commands have in common.
namespace tanist::controller {

// Who runs the command. A clone is made in no epoch.
inline Environment node_environment(const std::string& cluster, const std::string& node,
                                    std::optional<Epoch> epoch) {
  Environment environment{{"TANIST_CLUSTER", cluster}, {"TANIST_NODE", node}};
  if (epoch) environment.emplace_back("TANIST_EPOCH", std::to_string(static_cast<std::int64_t>(*epoch)));
  return environment;
}

// Names another node, as TANIST_ACTIVE_* or TANIST_TARGET_*. An unknown address leaves host and port empty.
inline void add_other_node(Environment& environment, const std::string& part, const std::string& node,
                           const std::optional<Endpoint>& address) {
  const std::string prefix = "TANIST_" + part;
  environment.emplace_back(prefix + "_NODE", node);
  environment.emplace_back(prefix + "_HOST", address ? address->host : "");
  environment.emplace_back(prefix + "_PORT", address ? std::to_string(address->port) : "");
}

}  // namespace tanist::controller
