#include "tests/simulation/cluster/record_auditor.h"

#include <algorithm>

namespace tanist::simulation {

void RecordAuditor::on_action(const controller::RunAction& action) const {
  // In failsafe mode, a sidecar that is told to stop may have no ensemble to tell.
  const bool drains = action.action == controller::Action::drain && !machine_.settings->failover.failsafe;
  if (!drains && !action.replication.active) return;
  const std::string& name = machine_.settings->node.name;
  const controller::ClusterState state =
      controller::decode<controller::ClusterState>(machine_.recorded_state).value();
  if (drains)
    return require(state.planned, "record: {} stops writes for a handover that is not planned", name);

  const auto& recorded = state.sync_standbys;
  if (const auto& named = action.replication.synchronous) {
    require(recorded && std::ranges::includes(recorded->standbys, *named),
            "record: {} counts on a standby that is not recorded", name);
  } else {
    require(!recorded || !recorded->covered, "record: {} goes on alone before that is recorded", name);
  }
}

}  // namespace tanist::simulation
