#include "controller/failover/service/local_service.h"

namespace tanist::controller {
namespace {

constexpr Duration kIllnessMemory = 30s;

}  // namespace

void LocalService::note(const Observation& observation) {
  known_ = true;
  seen_ = observation;
  if (observation.overrun) {
    overrun_ = *observation.overrun;
    holds_resources_ = observation.holds_resources;
  }
  if (!observation.instance.empty() || observation.role == ServiceRole::stopped)
    instance_ = observation.instance;
  if (!observation.fingerprint.empty()) fingerprint_ = observation.fingerprint;
  if (observation.role != ServiceRole::unknown) seen_inactive_ = observation.role != ServiceRole::active;
  if (!may_be_active()) demotion_failure_.reset();
}

void LocalService::on(const ActionFinished& report) {
  if (report.id == demotion_) {
    demotion_ = 0;
    demotion_failure_ = report.detail;
    if (report.ok) {
      grant_.reset();
      seen_inactive_ = true;
    }
  }
  note(report.observation);
}

void LocalService::assess(Step& step, const config::Settings& settings) {
  using healthcheck::State;
  if (seen_.strain != Strain::none) {
    strain_ = {State::degraded, seen_.strain_cause, seen_.strain == Strain::refusing};
    strained_at_ = step.now();
  } else if (strain_ && (seen_.role == ServiceRole::stopped ||
                         step.due_or_wake_at(strained_at_ + time_to_recover(settings.health)))) {
    strain_.reset();
  }
  // Whatever a check says, a service that a look shows to be alive is not dead.
  const bool failing = checks_.state == State::unhealthy || checks_.state == State::not_responding;
  // Nor is it well if a look shows a strain that a check would miss.
  const bool hidden = seen_.strain == Strain::refusing ||
                      (seen_.strain == Strain::busy && seen_.role != ServiceRole::unknown);
  health_ = strain_ && (failing || hidden) ? *strain_ : checks_;
  if (illness_ && step.due_or_wake_at(illness_->first + kIllnessMemory)) illness_.reset();
  if (illness_ && armed()) illness_->first = step.now();
  if (illness_ && healthy()) health_ = {State::degraded, "as the active, " + illness_->second, true};
  if (healthy() && !seen_.resource_trouble.empty()) health_ = {State::degraded, seen_.resource_trouble, true};
  if (!seen_.fault.empty()) health_ = {State::unhealthy, seen_.fault};

  const bool behind = seen_.applied && !seen_.waits_for_readers && seen_.position &&
                      *seen_.applied < seen_.whole.value_or(seen_.position->offset);
  if (std::exchange(applied_, behind ? seen_.applied : std::nullopt) != applied_) applied_at_ = step.now();
  replay_stalled_ = behind && step.due_or_wake_at(applied_at_ + settings.failover.max_delay);
}

void LocalService::arm(Step& step, Epoch epoch, const Lease& lease) {
  if (!armed_for(epoch)) illness_.reset();
  grant_ =
      Arm{epoch, lease.demote_at(), lease.kill_at(), lease.renewed_at() + lease.length(), lease.length()};
  step.emit(*grant_);
}

void LocalService::extend(Step& step, const Lease& lease) {
  if (grant_ && lease.demote_at() > grant_->demote_at) arm(step, grant_->epoch, lease);
}

Pending<ActionFinished> LocalService::demote(Step& step, Epoch epoch, Action how) {
  Pending<ActionFinished> pending = step.run(RunAction{.action = how, .epoch = epoch});
  demotion_ = pending.id();
  return pending;
}

std::optional<std::string> LocalService::why_not_serving() const {
  if (!seen_.activity.empty()) return seen_.activity;
  if (seen_.role == ServiceRole::stopped) {
    return seen_.has_data.value_or(true) ? "is not running" : "has no data, and no active to clone it from";
  }
  if (seen_.loading) return "is loading its data";
  if (!seen_.stranded.empty()) return "must be restarted: " + seen_.stranded;
  if (seen_.strain != Strain::none && seen_.role == ServiceRole::unknown)
    return "cannot be asked its role: " + seen_.strain_cause;
  // A degraded active is better than none.
  if (healthy() || health_.state == healthcheck::State::degraded) return std::nullopt;
  if (health_.state == healthcheck::State::initializing) return "has not passed a health check yet";
  return "is not healthy: " + health_.detail;
}

bool LocalService::shows_life() const {
  return checks_.state == healthcheck::State::healthy || health_.state == healthcheck::State::degraded;
}

bool LocalService::may_take_writes() const {
  return may_be_active() && (seen_.role == ServiceRole::active || shows_life());
}

}  // namespace tanist::controller
