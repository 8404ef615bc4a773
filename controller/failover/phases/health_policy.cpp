#include "controller/failover/phases/health_policy.h"

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {

HealthPolicy::Verdict HealthPolicy::advance(Context& context, const Term& term) {
  using healthcheck::State;
  const HealthChanged& health = context.service.health();
  const Observation& seen = context.service.seen();
  const config::Settings& settings = *context.settings;
  Turn& turn = context.turn;
  if (health.state == State::healthy) {
    if (!unwell_since_ && !may_have_restarted_) return Verdict::stay;
    context.explain({.why = Why::promoted, .detail = epoch_text(term.epoch())});
    return std::exchange(*this, {}).may_have_restarted_ ? Verdict::promote_again : Verdict::stay;
  }
  unwell_since_ = unwell_since_.value_or(turn.now());

  const bool degraded = health.state == State::degraded;
  const bool busy = degraded && !health.refused;
  busy_since_ = busy ? busy_since_.value_or(turn.now()) : std::optional<Instant>();
  if (degraded && (!busy || !turn.reached(*busy_since_ + settings.health.grace))) {
    context.explain({.why = Why::degraded, .detail = health.detail});
    return Verdict::stay;
  }
  watch_for_restart(context);

  // What fails the checks here may fail them everywhere, and the others are a round behind in saying so.
  const bool answers = seen.role == ServiceRole::active && (seen.position || !context.self.tells_position);
  const bool may_be_common = answers || health.state != State::not_responding;
  if (may_be_common && !turn.reached(*unwell_since_ + 2 * settings.health.interval)) return Verdict::stay;
  // Only a kill could move the role of a server that answers and will not let us demote it.
  const bool immovable = answers && !seen.denied.empty();
  if (immovable || fit_successor(context, term, Fitness::healthy) == nullptr || !retry_.over(turn)) {
    context.explain({.why = Why::no_fit_successor, .detail = health.detail});
    return Verdict::stay;
  }
  if (busy && !remedy_has_failed(context, term)) return Verdict::stay;
  // Hooks may read files, and so go on answering for a server that has died.
  const bool alive = answers && (settings.preset || health.state != State::not_responding);
  return alive && seen.position ? Verdict::hand_over : Verdict::step_down;
}

void HealthPolicy::watch_for_restart(const Context& context) {
  const bool down =
      !context.service.healthy() && context.service.health().state != healthcheck::State::degraded;
  may_have_restarted_ |= down && !context.settings->preset && !context.settings->hooks.role;
}

bool HealthPolicy::remedy_has_failed(Context& context, const Term& term) {
  if (!context.traits().relieves) return true;
  if (remedy_.take()) remedied_at_ = context.turn.now();
  if (!remedy_ && !remedied_at_) {
    context.explain({.why = Why::relieving, .detail = context.service.health().detail});
    remedy_ = context.turn.run(RunAction{.action = Action::relieve, .epoch = term.epoch()});
  }
  return remedied_at_ && context.turn.reached(*remedied_at_ + time_to_recover(context.settings->health));
}

}  // namespace tanist::controller
