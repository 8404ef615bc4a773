#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "controller/failover/election/claim_policy.h"
#include "controller/failover/election/ranking.h"
#include "controller/failover/facts/delay_meter.h"
#include "controller/failover/facts/facts.h"
#include "controller/failover/phases/active_phase.h"
#include "controller/failover/phases/demotion_phase.h"
#include "controller/failover/phases/takeover_phase.h"
#include "controller/failover/replication/maintenance_runner.h"
#include "controller/failover/replication/reachability.h"
#include "controller/failover/replication/replication_manager.h"
#include "controller/failover/replication/standby_reconciler.h"
#include "controller/failover/report/history_builder.h"
#include "controller/failover/requests/fence_query_handler.h"
#include "controller/failover/requests/handover_requests.h"
#include "controller/failover/requests/maintenance_requests.h"
#include "controller/failover/requests/pause_requests.h"
#include "controller/failover/step/events.h"
#include "controller/failover/store/lock_holder.h"
#include "controller/failover/store/node_presence.h"
#include "controller/model/forecast.h"

namespace tanist::controller {

// Chooses this node's role. It reads no clock and never waits: a slow effect comes back as an
// event, so the end of the lease is heard even in the middle of a promotion.
//
//   Standby -> TakeoverPhase -> ActivePhase -> DemotionPhase -> Releasing -> Standby
//
// A TakeoverPhase that gives up goes straight to Releasing. When the claim ends, ActivePhase goes to
// DemotionPhase and the other phases to Standby.
class Failover {
 public:
  Failover(std::shared_ptr<const config::Settings> settings, Identity identity,
           std::optional<PersistedState> persisted);

  // `date` only goes into records.
  [[nodiscard]] Decision step(Instant now, const Event& event, std::time_t date = 0);
  [[nodiscard]] Status status() const;
  [[nodiscard]] FailoverForecast forecast() const;
  [[nodiscard]] const Reason& reason() const { return facts_.reason; }

 private:
  struct Standby {};
  struct Releasing {};
  using Phase = std::variant<Standby, TakeoverPhase, ActivePhase, DemotionPhase, Releasing>;

  void absorb(const Event& event);
  void assess_service();
  void describe_self();
  [[nodiscard]] std::optional<Reason> obstacle_to_succeeding(const Ranking& ranking) const;
  [[nodiscard]] std::optional<Reason> weakness(const Breadcrumb& active) const;
  [[nodiscard]] Role role() const;
  // The part of a change of active that is under way here, or null.
  [[nodiscard]] const char* timed_phase() const;
  void note_departure(const ActivePhase::End& end);

  // Each returns the next phase, if it is time for one.
  std::optional<Phase> advance(Standby& phase);
  std::optional<Phase> advance(TakeoverPhase& phase);
  std::optional<Phase> advance(ActivePhase& phase);
  std::optional<Phase> advance(DemotionPhase& phase);
  std::optional<Phase> advance(Releasing& phase);

  void stand_by(const Breadcrumb& active);
  std::optional<Phase> compete();
  bool is_resting();
  bool drop_orphan_lock();
  Phase release();
  void back_off_after(Reason setback);
  void extend_grant();
  void leave();

  Facts facts_;
  NodePresence presence_;
  Reachability reachability_;
  DelayMeter delay_;
  StandbyReconciler reconciler_;
  ReplicationManager replication_;
  PollAnswerer poll_answerer_;
  ClaimPolicy claim_policy_;
  FenceQueryHandler peers_;
  HandoverRequests operators_;
  PauseRequests pauses_;
  MaintenanceRequests maintenance_requests_;
  MaintenanceRunner maintenance_;
  StrayWatch strays_;

  Phase phase_;
  std::optional<LockHolder> lock_holder_;  // Set in every phase but Standby.
  std::uint64_t claims_ = 0;
  std::string passed_to_;
  std::optional<Position> last_position_;  // The latest that this node published.
  Pending<wire::Reply> orphan_removal_;
  BackOff back_off_;
  bool at_fault_ = false;  // The back-off is for a failure of the service here, so it cannot be chosen.
  std::optional<Reason> failed_promotion_;  // Until one succeeds, a reload, or a long while.
  Instant failed_promotion_at_;
  std::string invited_by_;  // The last claim that named this node as its successor.

  bool stopping_ = false;
  bool exited_ = false;
  Instant linger_until_ = Instant::min();
};

}  // namespace tanist::controller
