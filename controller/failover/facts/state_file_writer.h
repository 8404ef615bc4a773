#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/failover/service/local_service.h"
#include "controller/failover/step/step.h"

namespace tanist::controller {

// Keeps the latest promotion on this node's own disk, so that the epoch survives a wipe of the ensemble.
class StateFileWriter {
 public:
  StateFileWriter(Step& step, const LocalService& service, std::optional<PersistedState>& persisted)
      : step_(step), service_(service), persisted_(persisted) {}

  // Writes nothing if the file is as good, or of a later epoch.
  void remember(const ClusterState& state);
  // A sidecar that starts with no ensemble would otherwise demote its service.
  void remember_hands_off(bool on);
  void remember_stray_lineages(const std::vector<std::string>& lineages);

 private:
  Step& step_;
  const LocalService& service_;
  std::optional<PersistedState>& persisted_;
};

}  // namespace tanist::controller
