#pragma once

#include <map>
#include <optional>
#include <string>

#include "controller/failover/facts/delay_meter.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/service/address_probes.h"
#include "controller/failover/store/cluster_state_writer.h"

namespace tanist::controller {

// The active's notes on every node, for the election that follows its loss: who kept up, and how much an
// absent node can hold. It also demotes the server of an absent node that has restarted as a primary.
class StandbyWatch {
 public:
  StandbyWatch(const Facts& facts, Step& step, Reporter& reporter, AddressProbes& probes)
      : facts_(facts), step_(step), reporter_(reporter), probes_(probes) {}

  // Call it on each step while serving.
  void advance(ClusterStateWriter& writer);

 private:
  struct Watch {
    std::optional<Instant> silent_since;  // Its link has been down, or its sidecar away.
    std::optional<Instant> answered_at;   // When its server last did, while its sidecar was away.
    Pending<Sighting> demotion;
    Instant demoted_at = Instant::min();
  };

  void judge_present(const ClusterState& state, const NodeRecord& node, NodeNote& note);
  void judge_absent(const ClusterState& state, NodeNote& note);
  void keep_demoted(const ClusterState& state, NodeNote& note);
  bool silent_for(Step& step, const std::string& node, bool silent, Duration span);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  AddressProbes& probes_;
  DelayMeter meter_;
  std::map<std::string, Watch> watches_;
};

}  // namespace tanist::controller
