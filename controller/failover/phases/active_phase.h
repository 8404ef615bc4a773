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
class Reign {
 public:
  struct End {
    Reason reason;
    std::string successor;
    bool lossless = false;
    std::optional<Reason> origin;  // What set a handover off, when that was ill health.
  };

  Reign(Context& context, Tenure& tenure, bool adopting);

  std::optional<End> advance(Context& context, Tenure& tenure, bool stopping);

  [[nodiscard]] bool serving() const;
  [[nodiscard]] Role role() const;

 private:
  enum class Stage { recording, promoting, serving };

  // `proved` is the position that the service must hold after the promotion.
  void record(Context& context, Tenure& tenure, std::optional<Position> proved);
  std::optional<End> promote(Context& context, Tenure& tenure);
  [[nodiscard]] bool restarted(const Context& context) const;
  void begin_serving(Context& context, Tenure& tenure);
  std::optional<Reason> trouble(const Context& context, const Term& term) const;
  void keep_records(Context& context, Tenure& tenure);
  bool resume_in_place(Context& context, Tenure& tenure);
  std::optional<End> weigh_health(Context& context, Tenure& tenure);
  void drop_needless_handover(Context& context, Tenure& tenure);
  std::optional<End> hand_over(Context& context, Tenure& tenure, bool stopping);
  std::optional<End> step_aside(Context& context, Tenure& tenure);
  void refuse_handover(Context& context);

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
  std::string last_wish_;
};

}  // namespace tanist::controller
