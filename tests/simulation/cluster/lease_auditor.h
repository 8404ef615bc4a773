#pragma once

#include <optional>

#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// Checks one sidecar's arithmetic on leases. A mistake there eats into margins, and so seldom shows as two
// actives.
class LeaseAuditor {
 public:
  explicit LeaseAuditor(const Machine& machine) : machine_(machine) {}

  // `sent_at` is by the host's own clock.
  void on_renewal(Instant sent_at) { renewed_at_ = sent_at; }
  void on_grant(const controller::Arm& grant) const;
  void on_announcement(const controller::Reason& reason);
  void on_request(const wire::Request& request);

 private:
  const Machine& machine_;
  Instant renewed_at_;
  // The grant of the node that was just fenced, until the term tells by which fencer.
  std::optional<controller::Arm> fenced_grant_;
  Instant fenced_at_;  // By that node's clock.
};

}  // namespace tanist::simulation
