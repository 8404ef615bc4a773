#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/facts/state_file_writer.h"
#include "controller/failover/replication/data_saver.h"
#include "controller/failover/service/address_probes.h"

namespace tanist::controller {

// Keeps the service of a node that is not the active in line: demoted, and following whoever is.
class StandbyReconciler {
 public:
  StandbyReconciler(const Facts& facts, Step& step, Reporter& reporter, LocalService& service,
                    AddressProbes& probes, StateFileWriter& state_file)
      : facts_(facts),
        step_(step),
        reporter_(reporter),
        service_(service),
        probes_(probes),
        state_file_(state_file) {}

  // `registered` tells that the name is ours, and so that the service is ours to change.
  void advance(bool registered);
  // Call it when the service is promoted.
  void forget();

  [[nodiscard]] bool busy() const { return static_cast<bool>(action_); }
  // How many of its actions have failed so far.
  [[nodiscard]] int failures() const { return failures_; }
  [[nodiscard]] bool follows(const Breadcrumb& active) const;
  [[nodiscard]] Reason status_reason(const Breadcrumb& active) const;

 private:
  void collect();
  void notice_restart();
  void follow(const Breadcrumb& active);
  void watch_upstream_alone();
  [[nodiscard]] bool sees_renewals() const;
  void detach();
  void start(Action action, const Breadcrumb* active);
  [[nodiscard]] bool told_to_follow(const Breadcrumb& active) const;

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  LocalService& service_;
  AddressProbes& probes_;
  StateFileWriter& state_file_;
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
  DataSaver saver_{facts_, step_, reporter_};
  std::optional<std::int32_t> first_version_;  // Of the cluster state, as found when the connection was made.
  std::optional<Reason> refusal_;              // Why it is not told to follow the present active.
  bool stood_apart_ = false;                   // It has been seen with foreign data and no upstream.
};

}  // namespace tanist::controller
