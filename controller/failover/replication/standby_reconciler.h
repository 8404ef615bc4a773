#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/replication/data_saver.h"

namespace tanist::controller {

// Keeps the service of a node that is not the active in line: demoted, and following whoever is.
class StandbyReconciler {
 public:
  // `registered` tells that the name is ours, and so that the service is ours to change.
  void advance(Facts& facts, bool registered);
  // Call it when the service is promoted.
  void forget();

  [[nodiscard]] bool busy() const { return static_cast<bool>(action_); }
  // How many of its actions have failed so far.
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] bool follows(const Facts& facts, const Breadcrumb& active) const;
  [[nodiscard]] Reason status_reason(const Facts& facts, const Breadcrumb& active) const;

 private:
  void collect(Facts& facts);
  void notice_restart(const Facts& facts);
  void follow(Facts& facts, const Breadcrumb& active);
  void watch_upstream_alone(Facts& facts);
  [[nodiscard]] bool sees_renewals(const Facts& facts) const;
  void detach(Facts& facts);
  void start(Facts& facts, Action action, const Breadcrumb* active);
  [[nodiscard]] bool told_to_follow(const Facts& facts, const Breadcrumb& active) const;

  Pending<ActionFinished> action_;
  Action kind_{};
  Epoch epoch_{};  // Of the active that the last action was for.
  Identity leader_;
  bool followed_ = false;
  bool well_ = false;
  int failures_ = 0;
  BackOff retry_;
  std::optional<Instant> began_at_;
  std::optional<Instant> leaderless_since_;
  DataSaver saver_;
  std::optional<std::int32_t> first_version_;  // Of the cluster state, as found when the connection was made.
  std::optional<Reason> refusal_;              // Why it is not told to follow the present active.
  bool stood_apart_ = false;                   // It has been seen with foreign data and no upstream.
};

// Answers the lock holder's polls with a position that was read after the poll began.
class PollAnswerer {
 public:
  void advance(Facts& facts);

 private:
  std::string poll_;
  Pending<ActionFinished> look_;
  Instant next_look_;
  int looks_ = 0;
};

}  // namespace tanist::controller
