#pragma once

#include <optional>
#include <vector>

#include "controller/failover/facts/facts.h"
#include "controller/failover/store/lock_holder.h"

// Failsafe mode: while the ensemble confirms nothing, pledges from all the backers that the breadcrumb
// names renew the lease.
//
// Invariant: the lease is renewed no later than any backer's latest pledge. So a backer that waits out the
// lease from its own last pledge, or from its start, knows that the claim is over. No other node can know.
namespace tanist::controller {

// Every other node on the list of known nodes, as it is registered, or else as `term.last` knew it. Empty,
// which turns failsafe off, unless all of them can be named.
std::vector<Identity> list_backers(const Facts& facts, const ClusterState& state);

// `competing` is whether this node has claimed the lock.
PledgeAnswer give_pledge(Facts& facts, const PledgeRequest& request, bool competing);

// The active's side. Call it on each step while serving.
class Failsafe {
 public:
  void advance(Facts& facts, LockHolder& lock_holder);

 private:
  struct Backer {
    Identity identity;
    Pending<PledgeAnswer> answer;
    Instant asked_at = Instant::min();
    Instant pledged_at = Instant::min();  // When the last request that it granted was sent.
    bool failing = false;
  };

  static void keep_list(const Facts& facts, LockHolder& lock_holder);
  static void canvass(Facts& facts, const LockHolder& lock_holder, Backer& backer);

  std::vector<Backer> backers_;
  bool relying_ = false;
};

}  // namespace tanist::controller
