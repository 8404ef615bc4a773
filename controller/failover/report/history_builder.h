#pragma once

#include <string>
#include <string_view>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"

// The story of a change of active, for the history. Each holder of the lock adds its part to the cluster
// state, where it rides on writes that are made anyway, and the node that serves at last hands it in.
namespace tanist::controller {

// Adds to a phase, which a retry may enter again.
void count_time(HistoryEntry& change, std::string_view phase, Duration spent);
// The first cause stands.
void note_cause(HistoryEntry& change, Why why, const std::string& cause);
// Call it with the view that the claim is made against.
void note_claim(const Facts& facts, HistoryEntry& change);
void note_fencer(HistoryEntry& change, std::string fencer, const std::string& evidence);
// Call it before the promotion, which may begin a new lineage.
void note_data_left(const Facts& facts, const ClusterState& state, HistoryEntry& change);
// Call it when the promotion is confirmed. `from` is the active before it.
void record_succession(Reporter& reporter, HistoryEntry change, const std::string& from,
                       const std::string& to, Epoch epoch);
// Whether this node's data has no known share in the cluster's history. Ask before the promotion.
bool loses_history(const Facts& facts, const ClusterState& state);
void record_lost_history(Reporter& reporter, const std::string& from, const std::string& to, Epoch epoch);
void record_kill(Reporter& reporter, const std::string& node, const Killed& killed);

// Records a service that was active without the lock, once it has been demoted.
class StrayWatch {
 public:
  StrayWatch(const Facts& facts, Reporter& reporter) : facts_(facts), reporter_(reporter) {}

  void advance();

 private:
  const Facts& facts_;
  Reporter& reporter_;
  std::optional<Instant> since_;
};

}  // namespace tanist::controller
