#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/election/poll_answerer.h"
#include "controller/failover/facts/action_deadline.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/phases/fence_run.h"
#include "controller/failover/service/address_probes.h"
#include "controller/failover/store/lock_holder.h"

namespace tanist::controller {

// From a claim to the decision to promote: fence the old active, and only then, when no position can
// move any more, ask who has the freshest data.
class TakeoverPhase {
 public:
  enum class Verdict { promote, adopt, pass_on, give_up };

  struct Outcome {
    Verdict verdict{};
    Reason reason;
    std::string successor;  // For pass_on.
  };

  // Call it with the view that the claim was made against. `declined_by` is a node that was passed the
  // lock and did not take it.
  TakeoverPhase(const Facts& facts, Step& step, Reporter& reporter, AddressProbes& probes,
                PollAnswerer& polls, std::string declined_by);

  // With nobody to fence, the claim itself can ask for positions, which saves a write.
  void poll_with_claim(ClusterStateWriter& claim);
  std::optional<Outcome> advance(LockHolder& lock_holder);
  void cancel();

  [[nodiscard]] bool fencing() const { return fencing_.has_value(); }

 private:
  std::optional<Outcome> adopt(LockHolder& lock_holder);
  std::optional<Outcome> fence(LockHolder& lock_holder);
  std::optional<Outcome> choose(LockHolder& lock_holder);
  [[nodiscard]] bool awaits(const NodeRecord& node, const std::string& poll) const;

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  AddressProbes& probes_;
  PollAnswerer& polls_;
  bool founding_;
  bool adopts_;  // Its own service, in a cluster that an operator had left.
  bool chosen_;  // The cluster state named this node as the successor, so a pause does not hold it back.
  bool named_;   // A handover or an operator chose this node, so there is nothing to compare.
  std::string declined_by_;
  std::optional<FenceRun> fencing_;
  std::string silenced_;  // A victim that may be gone, though its node's znode lingers.
  bool choosing_ = false;
  std::optional<Ticket> poll_ticket_;
  std::optional<Instant> polled_at_;
  Pending<ActionFinished> look_;
  ActionDeadline look_deadline_{facts_, step_};
};

}  // namespace tanist::controller
