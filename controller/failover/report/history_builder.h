#pragma once

#include <string>
#include <string_view>

#include "controller/failover/facts/facts.h"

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
void record_succession(Facts& facts, HistoryEntry change, const std::string& from, Epoch epoch);
// Whether this node's data has no known share in the cluster's history. Ask before the promotion.
bool loses_history(const Facts& facts, const ClusterState& state);
void record_lost_history(Facts& facts, const std::string& from, Epoch epoch);
void record_kill(Facts& facts, const Killed& killed);

// Records a service that was active without the lock, once it has been demoted.
class StrayWatch {
 public:
  void advance(Facts& facts);

 private:
  std::optional<Instant> since_;
};

}  // namespace tanist::controller
