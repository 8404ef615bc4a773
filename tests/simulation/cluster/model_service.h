#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/settings.h"
#include "controller/model/observation.h"
#include "tests/simulation/cluster/model_timelines.h"

namespace tanist::simulation {

// Writes are numbered across the whole cluster, in the order in which they were made.
using Writes = std::vector<std::int64_t>;

std::size_t shared_prefix(const Writes& left, const Writes& right);

// A Redis-like or a managed service tells all that its preset can read. Any other tells what it has hooks
// for.
struct ServiceKind {
  bool redis = true;
  bool role_hook = false;
  bool position_hook = false;
  bool kill_hook = false;
  bool synchronous = false;  // A write is acknowledged once any one standby has it.
  bool durable = false;      // Redis with an AOF: a restart keeps every write, and loses the position.
  // Like PostgreSQL: only its guard starts and rewinds it, it has timelines, and it is told whom commits wait
  // for.
  std::optional<config::Synchronous> managed;
  std::optional<config::Synchronous> gateway;  // Only what it releases is acknowledged.

  [[nodiscard]] bool has_preset() const { return redis || managed; }
  [[nodiscard]] bool tells_role() const { return has_preset() || role_hook; }
  [[nodiscard]] bool tells_position() const { return has_preset() || position_hook; }
};

// The bad habits of real servers, each until somebody puts it right.
struct Habits {
  // A script that has written nothing can be ended.
  enum class Script { none, reading, writing };

  Script script{};
  bool full = false;          // It takes no new connection.
  bool denies = false;        // It refuses every command that changes its role.
  bool not_applying = false;  // It receives, and a promotion drops all that came meanwhile.
  bool link_broken = false;   // As with a wrong password for its upstream.
  bool firewalled = false;    // No other host reaches it.

  bool operator==(const Habits&) const = default;
};

// One replicated server, as its clients, its replicas and its guard see it.
class ModelService {
 public:
  enum class Data { intact, older, without_position, none };

  ModelService(ServiceKind kind, std::string name);

  [[nodiscard]] const ServiceKind& kind() const { return kind_; }
  [[nodiscard]] bool running() const { return running_; }
  [[nodiscard]] bool primary() const { return primary_; }
  [[nodiscard]] bool takes_writes() const { return primary_ && !paused_ && !held_; }
  [[nodiscard]] bool busy() const { return running_ && habits.script != Habits::Script::none; }
  [[nodiscard]] bool accepts_peers() const { return running_ && !habits.firewalled; }
  // Its promotion has dropped writes that it had received, or would.
  [[nodiscard]] bool loses_by_promotion() const {
    if (kind_.managed) return false;
    return primary_ ? lost_by_promotion_ : applied() < writes_.size() || shrank_unseen;
  }
  // It has data, and cannot say how that relates to any other.
  [[nodiscard]] bool lacks_position() const {
    return kind_.redis && !writes_.empty() && (lineage_.empty() || untraceable());
  }
  [[nodiscard]] bool foreign() const { return !writes_.empty() && writes_.front() < 0; }
  // It was made a primary by something other than its guard.
  [[nodiscard]] bool stray() const { return stray_; }
  // Its lineage began by hand, and after a restart or another such promotion it cannot tell from what.
  [[nodiscard]] bool untraceable() const { return by_hand_.contains(lineage_) && rootless(); }
  // It names no earlier lineage that the cluster could have on record.
  [[nodiscard]] bool rootless() const { return parent_.empty() || by_hand_.contains(parent_); }
  [[nodiscard]] const std::string& parent() const { return parent_; }
  [[nodiscard]] int run() const { return run_; }
  [[nodiscard]] const Writes& writes() const { return writes_; }
  [[nodiscard]] const std::optional<Endpoint>& upstream() const { return upstream_; }
  [[nodiscard]] bool linked() const { return linked_; }
  [[nodiscard]] controller::Observation observe() const;

  // It starts as a standby.
  void start(Data data);
  void crash();
  // Of a server that is down. Another cluster's writes are negative.
  void load_foreign_data();

  void promote(std::int64_t least_timeline = 0);
  // If it has applied that many. The rest may have come after the look with which it won.
  void drop_unapplied_after(std::size_t seen);
  void promote_by_hand();
  void pause_writes() { paused_ = primary_; }
  void hold_writes(bool hold) { held_ = hold && primary_; }
  void end_harmless_script();
  void demote();
  void follow(std::optional<Endpoint> upstream);

  void write(std::int64_t number) { writes_.push_back(number); }
  // Copies all but the last `in_flight` writes. Null breaks the link. Returns the writes that it erased.
  Writes replicate(const ModelService* source, std::size_t in_flight, Instant now);

  // For a managed service.
  [[nodiscard]] bool has_data() const { return has_data_; }
  [[nodiscard]] bool resumable() const { return resumable_; }
  [[nodiscard]] std::int64_t timeline() const { return timelines_.number(); }
  [[nodiscard]] bool has_diverged_from(const ModelService& source) const {
    // The preset tells two timelines of one number and fork apart by their first records.
    const bool twin =
        shared_prefix(writes_, source.writes_) < std::min(writes_.size(), source.writes_.size());
    return twin || std::ssize(writes_) > source.timelines_.leaves(timelines_);
  }
  // Whether that standby's word releases a commit.
  [[nodiscard]] bool counts_on(const ModelService& standby) const;
  void shut_down();
  void resume();
  // A rewind or a clone of a server that is down. Returns the writes that it erased.
  Writes copy(const ModelService& source);

  Habits habits;
  bool shrank_unseen = false;  // It restarted with less between its election and its promotion.
  std::optional<std::vector<std::string>> standby_names;  // Absent while commits wait for nobody.

 private:
  [[nodiscard]] std::size_t applied() const;
  [[nodiscard]] controller::Observation observe_managed() const;
  void stream_from(const ModelService& source, std::size_t in_flight);
  void branch_to(std::string lineage);

  ServiceKind kind_;
  std::string name_;
  bool running_ = true;
  int run_ = 1;
  int promotions_ = 0;
  bool primary_ = false;
  bool paused_ = false;
  bool held_ = false;
  bool stray_ = false;
  bool lost_by_promotion_ = false;
  std::size_t applied_ = 0;  // Counts only while it is not applying.
  std::optional<Instant> copying_since_;
  int copying_run_ = 0;
  std::optional<Endpoint> upstream_;
  std::optional<Endpoint> upstream_on_file_;  // A promotion by hand does not change it.
  bool linked_ = false;
  Writes writes_;
  std::string lineage_;            // Empty until it has synchronised or been promoted.
  std::set<std::string> by_hand_;  // The lineages that began so.
  std::string parent_;
  std::size_t branch_ = 0;
  ModelTimelines timelines_;
  const ModelService* source_ = nullptr;  // Of its last link.
  bool has_data_ = true;
  bool resumable_ = false;
  bool ran_as_primary_ = false;
};

}  // namespace tanist::simulation
