#pragma once

#include <string>

#include "controller/failover/election/claim_policy.h"
#include "controller/failover/election/poll_answerer.h"
#include "controller/failover/replication/standby_reconciler.h"
#include "controller/failover/store/node_presence.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// While this node has no claim on the lock: it keeps the service following, and waits for its turn.
//
// Unlike the other phases it lives as long as the sidecar, since a rest after a failed claim must outlast
// that claim.
class StandbyPhase {
 public:
  enum class Next { stay, claim, exit };

  StandbyPhase(const Facts& facts, Step& step, Reporter& reporter, const NodePresence& presence,
               StandbyReconciler& reconciler, PollAnswerer& polls)
      : facts_(facts),
        step_(step),
        reporter_(reporter),
        presence_(presence),
        reconciler_(reconciler),
        polls_(polls) {}

  Next advance(bool stopping);
  [[nodiscard]] Role role(bool stopping) const;

  // Each delays the next claim by more than the last. A node whose own service failed is no candidate
  // meanwhile.
  void back_off() { back_off_.failed(step_.now()); }
  void back_off_after(Reason setback, bool service_failed);
  void end_back_off() { back_off_.reset(); }
  // Whether such a failure still rules this node out. If so, there will be a step when that ends.
  bool resting_or_wake() { return service_failed_ && !back_off_.over_or_wake(step_); }

  void note_lock_passed_to(const std::string& node) { passed_to_ = node; }
  // The node to which this one passed the lock in vain, if any.
  [[nodiscard]] std::string declined_by() const;
  // The ensemble member in this process stops with it, so an exit waits until the successor has taken over.
  void linger_for_successor() { linger_until_ = step_.now() + facts_.lease_length(); }

 private:
  bool drop_orphan_lock(bool stopping);
  Next compete();
  void end_back_off_if_invited();
  Next leave(bool stopping);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  const NodePresence& presence_;
  StandbyReconciler& reconciler_;
  PollAnswerer& polls_;
  ClaimPolicy claim_policy_{facts_, step_};
  ZnodeWrite orphan_removal_;
  BackOff back_off_;
  bool service_failed_ = false;
  std::string passed_to_;
  std::string invited_by_;  // The last claim that named this node as its successor.
  Instant linger_until_ = Instant::min();
};

}  // namespace tanist::controller
