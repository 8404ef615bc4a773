#include "controller/failover/election/eligibility.h"

#include "controller/failover/replication/erasure.h"

namespace tanist::controller {
namespace {

std::optional<Reason> unreachability(const Context& context) {
  const AddressVerdict& address = context.address;
  // An active that nobody can follow is no worse for going on as it was.
  const bool alone = context.history().roster.empty() && context.others().empty();
  const bool was_primary = context.would_resume() || context.is_adoptable() || context.may_resume_in_place();
  if (!address.listening || was_primary || alone) return std::nullopt;
  if (!address.state) return Reason{Why::starting};
  if (address.state == AddressState::proved || address.state == AddressState::open) return std::nullopt;
  return Reason{.why = Why::address_unreachable, .detail = address.detail};
}

}  // namespace

Ranking rank_nodes(const Context& context, const Term& term) { return rank_nodes_without(context, term, ""); }

Ranking rank_nodes_without(const Context& context, const Term& term, const std::string& node) {
  std::vector<const MemberRecord*> members = context.others();
  members.push_back(&context.self);
  std::erase_if(members, [&](const MemberRecord* member) { return member->name() == node; });
  // The presets count bytes. Only its author knows what a position hook counts.
  return {term,
          std::move(members),
          {context.settings->failover.max_lag, !context.settings->hooks.position, context.view.paused()},
          context.view.open_handover()};
}

std::optional<Reason> unfitness(const Context& context) {
  const ClusterView& view = context.view;
  const LocalService& service = context.service;
  if (view.term.unreadable() && view.term.stat().data_length > 0)
    return Reason{Why::unreadable_znode, view.paths.term};
  if (view.breadcrumb.unreadable()) return Reason{Why::unreadable_znode, view.paths.breadcrumb};
  if (context.lease_length() < config::kShortestSessionTimeout)
    return Reason{.why = Why::lease_too_short, .detail = to_text(context.lease_length())};
  if (context.service_doubt) return context.service_doubt;
  if (const auto ailment = service.ailment(); ailment && !context.may_resume_in_place())
    return Reason{Why::unfit, *ailment};
  if (!service.seen().denied.empty())
    return Reason{.why = Why::commands_denied, .detail = service.seen().denied};

  const HandoverRecord* wish = view.open_handover();
  if (wish != nullptr && wish->allow_data_loss && wish->to == context.self.name()) return std::nullopt;
  if (auto reason = doubt_about_data(context)) return reason;
  if (service.replay_stalled()) return Reason{Why::not_applying, context.self.name()};
  if (context.key_count.falls_short()) return Reason{Why::missing_keys};
  if (const std::string& cause = service.seen().would_evict; !cause.empty())
    return Reason{Why::would_evict, context.self.name(), cause};
  return unreachability(context);
}

bool is_rate_limited(const Context& context) {
  return context.promotions.recent(context.turn.now()) >=
         static_cast<std::size_t>(context.settings->failover.max_per_minute);
}

std::optional<Reason> disqualification(const Context& context, const Ranking& ranking) {
  if (auto reason = ranking.objection(context.self)) return reason;
  const Term& term = context.history();
  const bool handed_over = term.successor == context.self.name() && term.drained;
  if (!is_rate_limited(context) || context.would_resume() || handed_over || ranking.forced(context.self))
    return std::nullopt;
  return Reason{.why = Why::rate_limited,
                .detail = std::to_string(context.settings->failover.max_per_minute)};
}

const MemberRecord* fit_successor(const Context& context, const Term& term, Fitness least) {
  // Without our own record, since what this node holds must not excuse what another lacks.
  const Ranking ranking = rank_nodes_without(context, term, context.self.name());
  for (const MemberRecord* other : context.others()) {
    const bool held_back = context.view.paused() || other->rate_limited;
    const bool well = least == Fitness::will_do || other->health == healthcheck::State::healthy;
    if (!other->willing || !well || (held_back && !ranking.excused(*other))) continue;
    const std::optional<Reason> objection = ranking.objection(*other);
    if (!objection || objection->why == Why::deferring) return other;
  }
  return nullptr;
}

}  // namespace tanist::controller
