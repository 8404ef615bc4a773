#include "controller/failover/phases/handover.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {
namespace {

std::optional<std::string> why_not_successor(const MemberRecord* member, const std::string& name) {
  if (member == nullptr) return name + " is not in the cluster";
  if (member->priority == 0) return name + " has priority 0";
  if (!member->obstacle.empty())
    return fmt::format("{} is not fit to take over ({})", name, member->obstacle);
  if (!member->willing) return name + " is not healthy, or is stopping";
  return std::nullopt;
}

}  // namespace

Handover::Handover(const Context& context, HandoverRecord wish)
    : wish_(std::move(wish)),
      began_at_(context.turn.now()),
      deadline_(began_at_ + context.settings->failover.handover_timeout) {}

std::optional<Handover::Outcome> Handover::advance(Context& context, Tenure& tenure) {
  if (!plan_ticket_) {
    std::optional<Outcome> failure = pick_successor(context, tenure);
    if (failure && wish_.id != kStopWish) return failure;
    if (!failure && successor_.empty()) return std::nullopt;
    parting_ = std::move(failure);
    plan_ticket_ = tenure.writer().begin_drain();
    planned_at_ = context.turn.now();
  }
  if (!writes_stopped_) return begin_drain(context, tenure);
  if (parting_) return action_deadline_.take(context, drain_) ? parting_ : std::nullopt;
  return await_final_position(context, tenure);
}

void Handover::cancel(Tenure& tenure) {
  tenure.writer().close_poll();
  tenure.writer().cancel_drain();
}

std::optional<Handover::Outcome> Handover::begin_drain(Context& context, Tenure& tenure) {
  // Only in failsafe mode can the lease outlast a write that does not commit.
  if (!tenure.committed(*plan_ticket_)) {
    if (!context.turn.reached(planned_at_ + tenure.lease().length())) return std::nullopt;
    if (!parting_) return Outcome{.obstacle = "the ensemble did not record it"};
  }
  // A server that the preset runs is shut down, since a demotion alone would leave it to recover from a
  // crash.
  if (parting_ && !context.traits().runs_server) return parting_;
  if (!parting_) context.explain({Why::draining, successor_});
  writes_stopped_ = true;
  drain_ = context.turn.run(RunAction{.action = Action::drain, .epoch = tenure.term().epoch()});
  return std::nullopt;
}

bool Handover::prepared(Context& context, const Tenure& tenure) {
  if (prepared_ || !context.traits().runs_server) return true;
  if (!preparation_) {
    preparation_ = context.turn.run(RunAction{.action = Action::prepare, .epoch = tenure.term().epoch()});
  }
  if (!action_deadline_.take(context, preparation_)) return false;
  deadline_ += context.turn.now() - began_at_;
  began_at_ = context.turn.now();
  prepared_ = true;
  return true;
}

void Handover::call_poll(Tenure& tenure, const char* stage, const std::optional<Position>& target) {
  poll_ = {fmt::format("{}/{}/{}/{}", tenure.term().tenure, wish_.id, stage, tenure.writer().latest_ticket()),
           target};
  tenure.writer().open_poll(poll_);
}

bool Handover::has_caught_up(const MemberRecord& member) const {
  return member.answered == poll_.id && has_reached(member.position, poll_.target);
}

std::optional<Handover::Outcome> Handover::pick_successor(Context& context, Tenure& tenure) {
  if (const std::string& denied = context.service.seen().denied; !denied.empty())
    return Outcome{.obstacle = "its service refuses what a demotion needs: " + denied};
  if (wish_.to) {
    if (auto obstacle = why_not_successor(context.view.member(*wish_.to), *wish_.to)) {
      // An override lifts some obstacles, once that node has heard of it.
      if (wish_.allow_data_loss && !context.turn.reached(began_at_ + tenure.lease().length() / 2))
        return std::nullopt;
      return Outcome{.obstacle = *obstacle};
    }
  }
  if (!prepared(context, tenure)) return std::nullopt;
  if (poll_.id.empty()) call_poll(tenure, "near", tenure.term().position);

  const Ranking ranking = rank_nodes(context, tenure.term());
  const MemberRecord* best = nullptr;
  int top_priority = 0;
  Duration slowest_look{};
  for (const MemberRecord* other : context.others()) {
    if (why_not_successor(other, other->name()) || (wish_.to && other->name() != *wish_.to)) continue;
    const bool healthy = other->health == healthcheck::State::healthy;
    if (wish_.id == kHealthWish && (!healthy || other->rate_limited)) continue;
    top_priority = std::max(top_priority, other->priority);
    slowest_look = std::max(slowest_look, other->look_time);
    const auto rank = [&](const MemberRecord& member) {
      const bool ready = has_caught_up(member);
      return std::tuple(ready, ready && !member.hazardous,
                        ready && member.health == healthcheck::State::healthy, ready ? member.priority : 0);
    };
    if (best == nullptr || rank(*other) > rank(*best) ||
        (rank(*other) == rank(*best) && ranking.goes_before(*other, *best))) {
      best = other;
    }
  }
  if (best == nullptr) return Outcome{.obstacle = "no other node is healthy and may be promoted"};
  const auto report = std::ranges::find(context.self.reports, best->name(), &AddressReport::node);
  if (report != context.self.reports.end() && report->state == AddressState::open &&
      !report->detail.empty() && !wish_.allow_data_loss && wish_.id != kStopWish) {
    return Outcome{.obstacle = fmt::format("no standby could follow {}, which refuses the login: {}",
                                           best->name(), report->detail)};
  }

  const bool ready = has_caught_up(*best) && (best->priority == top_priority ||
                                              context.turn.reached(began_at_ + tenure.lease().length() / 4));
  // The time that its hooks take to tell a position is not the successor's lag. One that is apart never
  // gains.
  if (!ready && !best->apart && !context.turn.reached(deadline_ + 2 * slowest_look)) return std::nullopt;
  if (!has_caught_up(*best) && !wish_.allow_data_loss) {
    return Outcome{.obstacle = fmt::format("{} did not catch up within {}", wish_.to.value_or("the standbys"),
                                           to_text(deadline_ - began_at_))};
  }
  successor_ = best->name();
  return std::nullopt;
}

std::optional<Handover::Outcome> Handover::await_final_position(Context& context, Tenure& tenure) {
  if (const auto drained = action_deadline_.take(context, drain_)) {
    const std::optional<Position>& last = drained->observation.position;
    if (!drained->ok) {
      // A preset tries its rights before it stops a write, and without them it could not promote again.
      writes_stopped_ =
          drained->observation.role != ServiceRole::active || drained->observation.denied.empty();
      return Outcome{.obstacle = "writes could not be stopped: " + drained->detail,
                     .drain_failed = writes_stopped_};
    }
    // A service that restarted during the drain tells a position that any standby has reached.
    const bool trusted = !context.self.tells_position || (last && has_reached(last, tenure.term().position));
    if (!trusted && !wish_.allow_data_loss)
      return Outcome{.obstacle = "the final position could not be read"};
    if (has_reached(last, tenure.term().position)) tenure.writer().end_drain(last);
    call_poll(tenure, "final", tenure.term().position);
    // The time that the drain itself took is not the successor's fault.
    deadline_ = std::max(deadline_, context.turn.now() + tenure.lease().length() / 2);
  }
  if (drain_) return std::nullopt;

  const MemberRecord* successor = context.view.member(successor_);
  if (auto obstacle = why_not_successor(successor, successor_)) return Outcome{.obstacle = *obstacle};
  if (has_caught_up(*successor)) return Outcome{.successor = successor_, .lossless = true};
  if (!successor->apart && !context.turn.reached(deadline_ + 2 * successor->look_time)) return std::nullopt;
  if (wish_.allow_data_loss) return Outcome{.successor = successor_};
  return Outcome{.obstacle = successor_ + " did not receive the last writes in time"};
}

}  // namespace tanist::controller
