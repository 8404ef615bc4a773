#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/action_deadline.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/replication/standby_reconciler.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// Carries out an order in the maintenance znode that names this node. It only stops the server, or discards
// its data. The active phase or the standby reconciler then brings it back, as after any other stop.
class MaintenanceRunner {
 public:
  MaintenanceRunner(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  void advance(const StandbyReconciler& reconciler);
  [[nodiscard]] bool stopping_server() const { return job_ && job_->stage == Stage::stopping; }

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

  void begin();
  void await_preparation();
  void await_replay();
  void await_stop(const StandbyReconciler& reconciler);
  void await_return(const StandbyReconciler& reconciler);
  void end(bool done, std::string outcome);
  void publish();

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::optional<Job> job_;
  ActionDeadline action_deadline_{facts_, step_};
  ZnodeWrite write_;
  BackOff write_retry_;
};

}  // namespace tanist::controller
