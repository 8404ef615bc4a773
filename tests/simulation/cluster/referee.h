#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "tests/simulation/cluster/node.h"

namespace tanist::simulation {

// Writes to whichever service takes writes, replicates them, and throws Violation as soon as:
//  - two services take writes, or a claim writes the term after another has;
//  - a promotion's epoch is no higher than the last one's;
//  - another node is promoted than the one that a pause holds in place;
//  - a planned handover's successor lacks an acknowledged write;
//  - a synchronous service loses one that a fit and reachable node still held, or a managed one loses any;
//  - two promotions take one timeline's number;
//  - a gateway shows a client a write that the active lacks;
//  - a node is promoted that lacks a guaranteed write which another holds, or serves with less than it won
//  with;
//  - the last copy of a guaranteed write is erased, or that of any write which could have been saved aside;
//  - a service is killed with no need, or demoted for its health with no gain; or
//  - a promotion is given up while it makes progress.
//
// It judges by what is true of the services and the network, and not by what the sidecars believe. A write is
// guaranteed once the active that acknowledged it has gone on in good order for well over failover.max_delay.
class Referee {
 public:
  Referee(Scheduler& scheduler, Network& network, std::deque<Node>& nodes, const config::Settings& settings);

  void check_writers();
  void on_promotion(Node& node, controller::Epoch epoch);
  void on_resources_up(Node& node, controller::Epoch epoch);
  void on_announcement(Node& node, const controller::Reason& reason);
  void on_kill(const Node& node);
  void on_new_timeline(const Node& node);
  void on_released(const Node& node, const Writes& writes);
  void check_erasure(const Node& node, const Node& source, const Writes& erased);
  void on_state_written(const wire::Stat& stat, const std::string& claim, Instant asked_at);
  // From now on, only the nodes' disks know the epoch.
  void on_ensemble_wiped();
  // An operator has given up the promise about writes, for the promotions of the next few seconds.
  void allow_data_loss();
  // Only this node may be promoted from now on. Null frees the choice.
  void pin(const Node* node) { pinned_ = node; }

  // Why only an operator can choose the next active, though every node is back. Absent if a sidecar could.
  [[nodiscard]] std::optional<std::string> need_for_override() const;

  [[nodiscard]] std::size_t acknowledged() const { return acknowledged_.size(); }
  [[nodiscard]] std::size_t lost() const { return lost_; }
  // When the oldest of those that the last promotion lost was acknowledged.
  [[nodiscard]] std::optional<Instant> oldest_lost_at() const { return oldest_lost_at_; }
  [[nodiscard]] int promotions() const { return promotions_; }
  [[nodiscard]] int kills() const { return kills_; }
  [[nodiscard]] controller::Epoch epoch() const { return epoch_; }

 private:
  struct PlannedHandover {
    const Node* successor;
    int service_run;
  };

  // The last time that each of these held of a node.
  struct Record {
    Instant unfit_at = Instant::min();    // Anything at all was wrong with it.
    Instant viable_at = Instant::min();   // It could have taken over ...
    Instant healthy_at = Instant::min();  // ... and was not even degraded.
    Instant ill_at = Instant::min();      // It failed its checks, or had been busy for longer than the grace.
    Instant busy_at = Instant::min();
    Instant idle_at = Instant::min();  // For long enough that its checks could show it.
    bool claimed_as_stray = false;
    int service_run = 1;
  };

  void tick();
  void note_troubles(Node& node);
  void replicate_to(Node& node);
  void acknowledge(Node& node);
  void check_kept_writes(const Node& promoted) const;
  void check_guaranteed_writes(const Node& promoted) const;
  void forget_unremembered_epochs();
  void check_gain(const Node& node);
  [[nodiscard]] bool could_have_been_chosen(const Node& node, const Node& promoted) const;
  [[nodiscard]] bool has_been_steady(const Node& node, Duration span) const;
  [[nodiscard]] bool some_other_was(const Node& node, Instant Record::* state) const;
  [[nodiscard]] bool connected(const Node& one, const Node& other) const;
  [[nodiscard]] Record record_of(const Node& node) const;
  [[nodiscard]] bool loss_allowed() const { return scheduler_.now() <= loss_allowed_until_; }

  Scheduler& scheduler_;
  Network& network_;
  std::deque<Node>& nodes_;
  const config::Settings& settings_;
  Duration lease_;
  std::int64_t last_write_ = 0;
  Writes acknowledged_;
  std::vector<Instant> acknowledged_at_;
  std::size_t guaranteed_ = 0;       // So many of the acknowledged ones.
  std::set<std::int64_t> promised_;  // Those that were ever guaranteed, until an operator gave them up.
  std::size_t lost_ = 0;
  std::optional<Instant> oldest_lost_at_;
  int promotions_ = 0;
  int kills_ = 0;
  Instant promoted_at_;
  const Node* promoted_ = nullptr;
  Writes promoted_with_;
  controller::Epoch epoch_{};
  std::optional<PlannedHandover> handover_;
  Instant loss_allowed_until_;
  bool foreign_adopted_ = false;  // An override has made another cluster's data part of this one's history.
  const Node* pinned_ = nullptr;
  std::map<HostId, Record> records_;
  Instant wiped_at_;
  std::set<std::int64_t> timelines_;  // Those that promotions have begun since the last wipe.
  std::map<std::pair<std::int64_t, std::int32_t>, std::string> state_writers_;  // By czxid and version.
};

}  // namespace tanist::simulation
