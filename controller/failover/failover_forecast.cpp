#include <algorithm>

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"
#include "controller/failover/failover.h"
#include "controller/model/forecast.h"

namespace tanist::controller {
namespace {

constexpr Duration kFailureMemory = 10min;

}  // namespace

std::optional<Reason> Failover::obstacle_to_succeeding(const Ranking& ranking) const {
  const ClusterView& view = context_.view;
  if (!view.connected()) return Reason{Why::no_ensemble};
  if (view.refusal()) return view.refusal();
  if (registration_.obstacle()) return registration_.obstacle();
  if (!context_.service.known() || !registration_.since()) return Reason{Why::starting};
  if (auto reason = unfitness(context_)) return reason;
  if (!context_.self.willing || context_.service.may_be_active()) return context_.reason;
  // Under load, the standbys take turns at being ahead.
  const std::optional<Reason> reason = disqualification(context_, ranking);
  return reason && reason->why != Why::deferring ? reason : std::nullopt;
}

// The election would still take it, but only just, or with a result that nobody could promise.
std::optional<Reason> Failover::weakness(const Breadcrumb& active) const {
  const MemberRecord& self = context_.self;
  const Instant now = context_.turn.now();
  if (self.health == healthcheck::State::degraded)
    return Reason{.why = Why::standby_degraded, .detail = context_.service.health().detail};
  if (!self.following) return follower_.standing(context_, active);
  const std::optional<Instant> behind =
      self.tells_position ? delay_.behind_since(self.position) : std::nullopt;
  if (behind && now > *behind + context_.settings->failover.max_delay / 2 + 2 * self.look_time)
    return Reason{.why = Why::falling_behind, .detail = to_text(now - *behind)};
  if (failed_promotion_ && now < failed_promotion_at_ + kFailureMemory)
    return Reason{.why = Why::promotion_failed_lately, .detail = cause_of(*failed_promotion_)};
  return std::nullopt;
}

Prospects Failover::prospects() const {
  const Term& history = context_.history();
  const Breadcrumb* active = context_.view.active();
  const Ranking ranking = rank_nodes_without(context_, history, active != nullptr ? active->holder.node : "");
  const MemberRecord* primary = context_.view.member(history.last_active);
  Prospects prospects{.obstacle = obstacle_to_succeeding(ranking),
                      .weakness = active != nullptr ? weakness(*active) : std::nullopt,
                      .recent_failovers = context_.promotions.recent(context_.turn.now()),
                      .own_lease = context_.lease_length(),
                      .own_look = context_.self.look_time,
                      .synchronous = history.quorum && !(primary != nullptr && primary->setup &&
                                                         primary->setup->commits_never_wait),
                      .address_fault = context_.address.detail,
                      .login_refused = context_.address.state == AddressState::open,
                      .service = context_.service.seen()};

  if (context_.would_lack_replicas()) {
    prospects.service.hazards.push_back(
        fmt::format("Its min-replicas-to-write is {}, and fewer would follow it after a failover, so it "
                    "would refuse writes.",
                    prospects.service.needed_replicas));
  }

  std::vector<const MemberRecord*> members = context_.view.members();
  for (const MemberRecord* member : members)
    prospects.slowest_look = std::max(prospects.slowest_look, member->look_time);
  if (active != nullptr) {
    prospects.active_lease = active->lease;
    prospects.active_overrun = active->overrun;
    std::erase(members, context_.view.member(active->holder.node));
  }
  std::ranges::sort(members, [&](auto* left, auto* right) { return ranking.goes_before(*left, *right); });
  for (const MemberRecord* member : members) {
    prospects.succession.push_back(member->name());
    if (member->may_take_writes) prospects.writers.push_back(member->name());
  }
  for (const std::string& name : history.roster) {
    if (name != context_.self.name() && context_.view.member(name) == nullptr)
      prospects.absent.push_back(name);
  }
  return prospects;
}

}  // namespace tanist::controller
