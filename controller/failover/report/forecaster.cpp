#include "controller/failover/report/forecaster.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {
namespace {

constexpr Duration kFailureMemory = 10min;

}  // namespace

void Forecaster::watch_active() {
  if (const std::optional<Position>& recorded = facts_.cluster_state().position)
    delay_.sample(facts_.now, *recorded, facts_.settings->failover.max_delay);
}

void Forecaster::note_failed_promotion(const Reason& failure) {
  failed_promotion_ = failure;
  failed_promotion_at_ = facts_.now;
}

std::optional<Reason> Forecaster::obstacle_to_succeeding(const Ranking& ranking) const {
  const ClusterView& view = facts_.view;
  if (!view.connected()) return Reason{Why::no_ensemble};
  if (view.refusal()) return view.refusal();
  if (presence_.obstacle()) return presence_.obstacle();
  if (!facts_.service.known() || !presence_.since()) return Reason{Why::starting};
  if (auto reason = unfitness(facts_)) return reason;
  if (!facts_.self.can_promote || facts_.service.may_be_active()) return reporter_.reason();
  // Under load, the standbys take turns at being ahead.
  const std::optional<Reason> reason = disqualification(facts_, ranking);
  return reason && reason->why != Why::deferring ? reason : std::nullopt;
}

// The election would still take it, but only just, or with a result that nobody could promise.
std::optional<Reason> Forecaster::weakness(const Breadcrumb& active) const {
  const NodeRecord& self = facts_.self;
  const Instant now = facts_.now;
  if (self.health == healthcheck::State::degraded)
    return Reason{.why = Why::standby_degraded, .detail = facts_.service.health().detail};
  if (!self.following) return reconciler_.status_reason(active);
  const std::optional<Instant> behind =
      self.tells_position ? delay_.behind_since(self.position) : std::nullopt;
  if (behind && now > *behind + facts_.settings->failover.max_delay / 2 + 2 * self.look_time)
    return Reason{.why = Why::falling_behind, .detail = to_text(now - *behind)};
  if (failed_promotion_ && now < failed_promotion_at_ + kFailureMemory)
    return Reason{.why = Why::promotion_failed_lately, .detail = cause_of(*failed_promotion_)};
  return std::nullopt;
}

FailoverForecast Forecaster::forecast() const {
  const ClusterState& state = facts_.cluster_state();
  const Breadcrumb* active = facts_.view.active();
  const Ranking ranking = rank_nodes_without(facts_, state, active != nullptr ? active->holder.node : "");
  const NodeRecord* primary = facts_.view.node(state.last_active);
  FailoverForecast forecast{.obstacle = obstacle_to_succeeding(ranking),
                            .weakness = active != nullptr ? weakness(*active) : std::nullopt,
                            .recent_failovers = facts_.promotions.recent(facts_.now),
                            .own_lease = facts_.lease_length(),
                            .own_look = facts_.self.look_time,
                            .synchronous = state.sync_standbys && !(primary != nullptr && primary->setup &&
                                                                    primary->setup->commits_never_wait),
                            .address_fault = facts_.address.detail,
                            .login_refused = facts_.address.state == AddressState::open,
                            .service = facts_.service.seen()};

  if (facts_.would_lack_replicas()) {
    forecast.service.hazards.push_back(
        fmt::format("Its min-replicas-to-write is {}, and fewer would follow it after a failover, so it "
                    "would refuse writes.",
                    forecast.service.needed_replicas));
  }

  std::vector<const NodeRecord*> nodes = facts_.view.nodes();
  for (const NodeRecord* node : nodes)
    forecast.slowest_look = std::max(forecast.slowest_look, node->look_time);
  if (active != nullptr) {
    forecast.active_lease = active->lease;
    forecast.active_overrun = active->overrun;
    std::erase(nodes, facts_.view.node(active->holder.node));
  }
  std::ranges::sort(nodes, [&](auto* left, auto* right) { return ranking.goes_before(*left, *right); });
  for (const NodeRecord* node : nodes) {
    forecast.succession.push_back(node->name());
    if (node->may_take_writes) forecast.writers.push_back(node->name());
  }
  for (const std::string& name : state.known_nodes) {
    if (facts_.is_away(name)) forecast.absent.push_back(name);
  }
  return forecast;
}

}  // namespace tanist::controller
