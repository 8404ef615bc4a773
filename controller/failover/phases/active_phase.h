#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/phases/failsafe.h"
#include "controller/failover/phases/handover.h"
#include "controller/failover/phases/health_policy.h"
#include "controller/failover/phases/write_hold.h"
#include "controller/failover/replication/standby_watch.h"
#include "controller/failover/store/lock_holder.h"

namespace tanist::controller {

// From the decision to promote until a reason to step down. The order is fixed: write the
// breadcrumb, arm the guard, promote, confirm the role and the position, and only then call the standbys.
class ActivePhase {
 public:
  struct End {
    Reason reason;
    std::string successor;
    bool lossless = false;
    std::optional<Reason> origin;  // What set a handover off, when that was ill health.
  };

  ActivePhase(Facts& facts, LockHolder& lock_holder, bool adopting);

  std::optional<End> advance(Facts& facts, LockHolder& lock_holder, bool stopping);

  [[nodiscard]] bool serving() const;
  [[nodiscard]] Role role() const;

 private:
  enum class Stage { recording, promoting, serving };

  // `proved` is the position that the service must hold after the promotion.
  void record(Facts& facts, LockHolder& lock_holder, std::optional<Position> proved);
  std::optional<End> promote(Facts& facts, LockHolder& lock_holder);
  [[nodiscard]] bool restarted(const Facts& facts) const;
  void begin_serving(Facts& facts, LockHolder& lock_holder);
  std::optional<Reason> reason_to_step_down(const Facts& facts, const ClusterState& state) const;
  void keep_records(Facts& facts, LockHolder& lock_holder);
  bool resume_in_place(Facts& facts, LockHolder& lock_holder);
  std::optional<End> weigh_health(Facts& facts, LockHolder& lock_holder);
  void drop_needless_handover(Facts& facts, LockHolder& lock_holder);
  std::optional<End> hand_over(Facts& facts, LockHolder& lock_holder, bool stopping);
  std::optional<End> step_aside(Facts& facts, LockHolder& lock_holder);
  void refuse_handover(Facts& facts);

  bool adopting_;
  bool loses_history_;
  std::string instance_;  // The run of the service that was elected.
  Stage stage_ = Stage::recording;
  Ticket ticket_ = 0;
  std::optional<Position> proved_;
  Pending<ActionFinished> promotion_;
  bool asked_again_ = false;  // For a position that the promotion did not tell.
  ActionDeadline action_deadline_;
  Instant well_by_ = Instant::min();  // Ill health counts only from then on.
  Failsafe failsafe_;
  StandbyWatch standbys_;
  WriteHold hold_;
  HealthPolicy health_;
  Reason illness_;
  std::optional<Handover> handover_;
  std::optional<Ticket> parting_;  // Before a stop with no handover, as is the drain.
  Instant parting_at_;
  Pending<ActionFinished> drain_;
  std::optional<HandoverRecord> refusal_;
  std::string last_request_;
};

}  // namespace tanist::controller
