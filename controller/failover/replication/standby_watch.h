#pragma once

#include <map>
#include <optional>
#include <string>

#include "controller/failover/facts/delay_meter.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/store/cluster_state_writer.h"

namespace tanist::controller {

// The active's notes on every node, for the election that follows its loss: who kept up, and how much an
// absent node can hold. It also demotes the server of an absent node that has restarted as a primary.
class StandbyWatch {
 public:
  // Call it on each step while serving.
  void advance(Facts& facts, ClusterStateWriter& writer);

 private:
  struct Watch {
    std::optional<Instant> silent_since;  // Its link has been down, or its sidecar away.
    std::optional<Instant> answered_at;   // When its server last did, while its sidecar was away.
    Pending<Sighting> demotion;
    Instant demoted_at = Instant::min();
  };

  void judge_present(Facts& facts, const ClusterState& state, const NodeRecord& node, NodeNote& note);
  void judge_absent(Facts& facts, const ClusterState& state, NodeNote& note);
  void keep_demoted(Facts& facts, const ClusterState& state, NodeNote& note);
  bool silent_for(Step& step, const std::string& node, bool silent, Duration span);

  DelayMeter meter_;
  std::map<std::string, Watch> watches_;
};

}  // namespace tanist::controller
