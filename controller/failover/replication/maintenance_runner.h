#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/action_deadline.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/replication/standby_reconciler.h"

namespace tanist::controller {

// Carries out an order in the maintenance znode that names this node. It only stops the server, or discards
// its data. The active phase or the standby reconciler then brings it back, as after any other stop.
class MaintenanceRunner {
 public:
  void advance(Facts& facts, const StandbyReconciler& reconciler);

 private:
  enum class Stage {
    taking,     // Until it is on record, so that no later run of this sidecar does it again.
    preparing,  // For a restart, as is the next.
    replaying,
    stopping,
    returning,
    over,
  };

  struct Job {
    MaintenanceRecord order;
    Stage stage = Stage::taking;
    Pending<ActionFinished> action;
    std::string old_instance;
    std::optional<Position> position;  // The active's, when the order came.
    Instant deadline;
    int failures_before = 0;
  };

  void begin(Facts& facts);
  void await_preparation(Facts& facts);
  void await_replay(Facts& facts);
  void await_stop(Facts& facts, const StandbyReconciler& reconciler);
  void await_return(Facts& facts, const StandbyReconciler& reconciler);
  void end(bool done, std::string outcome);
  void publish(Facts& facts);

  std::optional<Job> job_;
  ActionDeadline action_deadline_;
  Pending<wire::Reply> write_;
  BackOff write_retry_;
};

}  // namespace tanist::controller
