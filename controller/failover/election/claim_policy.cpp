#include "controller/failover/election/claim_policy.h"

#include <algorithm>

#include "controller/failover/election/eligibility.h"
#include "controller/model/lease.h"

namespace tanist::controller {
namespace {

// A running sidecar takes four leases to give up its session with an ensemble that was wiped.
constexpr int kLeasesToRegroupAfterWipe = 6;

// How long each better candidate is given to act.
Duration deference(const Context& context) { return context.lease_length() / 4; }

// How long after an outage the others are given to reconnect.
Duration regrouping(const Context& context) { return context.lease_length() * 3 / 10; }

// When the lock came free, or will count as free. A holder that has not renewed for a whole lease
// has given it up, whether or not the ensemble has expired its session yet.
Instant vacancy(const Context& context) {
  const ClusterView& view = context.view;
  if (!view.lock.exists()) return view.lock.seen_at();
  const bool lease_known = view.lock.record() && view.lock.record()->lease > Duration::zero();
  const Duration lease = lease_known ? view.lock.record()->lease : context.lease_length();
  return std::max(std::max(view.term.seen_at(), view.lock.seen_at()) + Lease::outlasting(lease),
                  view.link_changed_at() + regrouping(context));
}

std::optional<Reason> defer_to_better(Context& context, const Ranking& ranking, Instant since) {
  // Everybody ranks by the published records, so that all agree on the order.
  const MemberRecord* published = context.view.member(context.self.name());
  const MemberRecord& self = published != nullptr ? *published : context.self;
  const std::optional<LockRecord>& silent = context.view.lock.record();
  const MemberRecord* best = nullptr;
  int ahead = 0;
  for (const MemberRecord* other : context.others()) {
    if ((silent && silent->holder == other->identity) || context.held_by_pause(other->name())) continue;
    if (!ranking.eligible(*other) || !ranking.goes_before(*other, self)) continue;
    ++ahead;
    if (best == nullptr || ranking.goes_before(*other, *best)) best = other;
  }
  if (best == nullptr || context.turn.reached(since + ahead * deference(context))) return std::nullopt;
  return Reason{Why::deferring, best->name()};
}

// A primary that was demoted keeps its replicas.
bool follows_a_standby(const Context& context, const MemberRecord& member) {
  return std::ranges::any_of(context.view.members(), [&](const MemberRecord* other) {
    return other->identity.address == member.upstream && other->service == ServiceRole::standby;
  });
}

// Its link may be down while that primary, in another site, takes writes.
bool follows_an_outsider(const Context& context, const MemberRecord& member) {
  return member.has_upstream && std::ranges::none_of(context.view.members(), [&](const MemberRecord* other) {
           return other->identity.address == member.upstream;
         });
}

}  // namespace

std::optional<Reason> Candidacy::hindrance(Context& context, Instant registered_at) {
  const ClusterView& view = context.view;
  std::optional<Reason> unfit = unfitness(context);
  if (unfit && unfit->why == Why::unreadable_znode && unfit->subject == view.paths.term) return unfit;
  if (!context.turn.reached(vacancy(context))) {
    return Reason{Why::other_is_taking_over,
                  view.lock.record() ? view.lock.record()->holder.node : "something else"};
  }
  if (!context.history().released && !context.turn.reached(context.pledged_until()))
    return Reason{Why::pledged, context.pledge.to};
  if (context.held_by_pause(context.self.name())) return Reason{Why::paused};
  if (unfit) return unfit;

  const Ranking ranking = rank_nodes(context, context.history());
  if (context.cluster_is_new() && !ranking.forced(context.self)) {
    if (auto reason = founding_hindrance(context, registered_at)) return reason;
    if (context.is_adoptable()) return std::nullopt;
  }
  Instant regrouped_at = std::max(registered_at, view.link_changed_at()) + regrouping(context);
  // A node that is missing may remember a later promotion than any that is here.
  const std::optional<Breadcrumb>& last = context.history().last;
  if (last && last->restored && !ranking.forced(context.self)) {
    regrouped_at = std::max(regrouped_at, registered_at + kLeasesToRegroupAfterWipe * context.lease_length());
  }
  if (ranking.whole_roster_present() || context.history().successor == context.self.name()) {
    regrouped_at = Instant::min();
  }
  if (!context.turn.reached(regrouped_at)) return Reason{Why::awaiting_members};
  if (auto reason = disqualification(context, ranking)) {
    const MemberRecord* fresher = view.paused() ? view.member(reason->awaited) : nullptr;
    if (fresher == nullptr || !ranking.eligible(*fresher)) return reason;
    return Reason{Why::paused_behind, fresher->name()};
  }
  return defer_to_better(context, ranking, std::max(vacancy(context), regrouped_at));
}

// With no history there is no breadcrumb, so the danger is a primary whose sidecar is not here yet.
std::optional<Reason> Candidacy::founding_hindrance(Context& context, Instant registered_at) {
  const MemberRecord& self = context.self;
  const std::vector<const MemberRecord*> others = context.others();
  const bool primary = self.service == ServiceRole::active;
  if (primary && self.has_data.value_or(true)) return std::nullopt;

  for (const MemberRecord* other : others) {
    if (other->service == ServiceRole::active && (!primary || other->has_data.value_or(true))) {
      return Reason{Why::primary_elsewhere, other->name(), "is already the primary"};
    }
    if (primary && other->has_data.value_or(false)) {
      return Reason{Why::primary_elsewhere, other->name(),
                    "holds data and this one none; make that the primary"};
    }
    if (other->was_primary && !primary && !self.was_primary) {
      return Reason{Why::primary_elsewhere, other->name(), "was the primary"};
    }
  }
  Instant ready_at = registered_at + deference(context);
  // To a node that never followed, a wiped ensemble looks new while the old active's lease still runs.
  const std::optional<server::Settings>& bundled = context.settings->coordination.ensemble;
  const bool alone = bundled && bundled->client_listen.port == 0;
  if (!primary && !alone) ready_at = registered_at + Lease::outlasting(context.lease_length());
  if (self.service == ServiceRole::standby && !self.was_primary) {
    const bool company = std::ranges::any_of(others, [](const MemberRecord* other) {
      return other->service == ServiceRole::standby && other->health == healthcheck::State::healthy;
    });
    company_since_ = company ? company_since_.value_or(context.turn.now()) : std::optional<Instant>();
    if (!company) return Reason{Why::lone_standby, context.settings->cluster, self.name()};
    for (const MemberRecord* member : context.view.members()) {
      const bool fed = member->replicating.value_or(false) && !follows_a_standby(context, *member);
      if (!fed && !follows_an_outsider(context, *member)) continue;
      return Reason{Why::primary_elsewhere, member->name(),
                    "is a standby of a primary that has no sidecar here; start that one's, or if it is gone "
                    "for good, run `tanist failover --to NODE --allow-data-loss`"};
    }
    // Hooks cannot say whom a standby follows, but only a primary can make its position move.
    if (std::exchange(position_, self.position) != self.position) company_since_ = context.turn.now();
    ready_at = std::max(ready_at, *company_since_ + context.lease_length());
  }
  if (!context.turn.reached(ready_at)) return Reason{Why::awaiting_members};
  return std::nullopt;
}

}  // namespace tanist::controller
