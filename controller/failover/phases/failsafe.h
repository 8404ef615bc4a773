#pragma once

#include <optional>
#include <vector>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/store/lock_holder.h"

// Failsafe mode: while the ensemble confirms nothing, pledges from all the backers that the breadcrumb
// names renew the lease.
//
// Invariant: the lease is renewed no later than any backer's latest pledge. So a backer that waits out the
// lease from its own last pledge, or from its start, knows that the claim is over. No other node can know.
namespace tanist::controller {

// Every other node on the list of known nodes, as it is registered, or else as the last breadcrumb knew it.
// Empty, which turns failsafe off, unless all of them can be named.
std::vector<Identity> list_backers(const Facts& facts, const ClusterState& state);

// Whether this node may give that pledge. `competing` is whether this node has claimed the lock.
PledgeAnswer judge_pledge(const Facts& facts, const PledgeRequest& request, bool competing);

// The active's side. Call it on each step while serving.
class Failsafe {
 public:
  Failsafe(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  void advance(LockHolder& lock_holder);

 private:
  struct Backer {
    Identity identity;
    Pending<PledgeAnswer> answer;
    Instant asked_at = Instant::min();
    Instant pledged_at = Instant::min();  // When the last request that it granted was sent.
    bool failing = false;
  };

  void keep_list(LockHolder& lock_holder);
  void canvass(const LockHolder& lock_holder, Backer& backer);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::vector<Backer> backers_;
  bool relying_ = false;
};

}  // namespace tanist::controller
