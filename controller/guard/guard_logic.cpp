#include "controller/guard/guard_logic.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "support/assert.h"
#include "support/overloaded.h"

namespace tanist::controller {
namespace {

// After this, a look is reported as unknown while it goes on, and no action waits for it any longer.
constexpr Duration kLookPatience = 1s;

Task task_for(const RunAction& request) {
  switch (request.action) {
    case Action::promote:
      return {.kind = TaskKind::promote, .epoch = request.epoch, .arrangement = request.arrangement};
    case Action::tend:
      return {.kind = TaskKind::tend, .epoch = request.epoch, .arrangement = request.arrangement};
    case Action::prepare:
      return {TaskKind::prepare, request.epoch};
    case Action::hold:
      return {TaskKind::hold, request.epoch};
    case Action::resume:
      return {TaskKind::resume, request.epoch};
    case Action::relieve:
      return {TaskKind::relieve, request.epoch};
    case Action::save:
      return {TaskKind::save, request.epoch};
    case Action::drain:
      return {TaskKind::drain, request.epoch};
    case Action::follow:
      return {TaskKind::follow, request.epoch, request.upstream->node, request.upstream->address};
    default:
      TANIST_ASSERT(request.action == Action::detach);
      return {TaskKind::detach, request.epoch};
  }
}

// Why an action failed, or nothing.
std::string verdict(Action action, const TaskResult& result, const Look& look) {
  const ServiceRole role = look.observation.role;
  if (!result.ok) return result.detail.empty() ? "the action failed" : result.detail;
  if (result.demoted && role == ServiceRole::active) return "the service is still active after its demotion";
  if (action != Action::promote || role == ServiceRole::active) return "";
  if (role == ServiceRole::unknown) return look.failure;
  return fmt::format("the service is {} after its promotion",
                     role == ServiceRole::standby ? "still a standby" : "stopped");
}

}  // namespace

GuardDecision GuardLogic::step(Instant now, const GuardEvent& event) {
  if (exited_) return {};
  now_ = now;
  std::visit(Overloaded{[this](const guard_event::Started& started) {
                          started_ = true;
                          marked_ = started.left_armed;
                          seen_killable_ = started.killable;
                          if (marked_) seen_process_ = marked_->process;
                          if (!grant_) inherited_ = started.left_armed;
                        },
                        [](guard_event::Tick) {},
                        [this](const guard_event::TaskEnded& ended) { on_task_ended(ended.result); },
                        [this](const guard_event::KillEnded& ended) { on_kill_ended(ended.result); },
                        [this](guard_event::TaskProgressed) { report_progress(); },
                        [this](guard_event::ServiceChanged) { on_service_changed(); },
                        [this](guard_event::SidecarGone) { alone_ = true; },
                        [this](const Look& look) { on_look(look); }, [this](const Arm& arm) { on_arm(arm); },
                        [this](const RunAction& request) { on_request(request); },
                        [this](const WatchdogFed& fed) { watchdog_.on_fed(fed); },
                        [this](const GuardPolicy& policy) { policy_ = policy; }},
             event);
  if (started_) advance_watchdog();
  // The answer to a feeding comes at once, and a promotion depends on it.
  if (started_ && !exited_ && !watchdog_.awaiting_answer()) advance();
  if (watchdog_.covers()) report_cover();
  return {std::exchange(effects_, {}), next_wake(), std::exchange(watchdog_order_, std::nullopt)};
}

void GuardLogic::advance_watchdog() {
  watchdog_.set_mode(policy_.watchdog);
  if (auto order = watchdog_.advance(now_, grant_)) watchdog_order_ = order;
  if (watchdog_.failure() == watchdog_failure_noted_) return;
  watchdog_failure_noted_ = watchdog_.failure();
  if (watchdog_.failure().empty()) return;
  note(log::Level::warn, fmt::format("No watchdog covers this node: {}.", watchdog_.failure()));
}

// To other nodes, a reset is as good as a kill.
void GuardLogic::report_cover() {
  for (GuardEffect& effect : effects_) {
    auto* report = std::get_if<GuardReport>(&effect);
    if (auto* observed = std::get_if<Observed>(report)) observed->observation.killable = true;
    if (auto* finished = std::get_if<ActionFinished>(report)) finished->observation.killable = true;
  }
}

void GuardLogic::on_arm(const Arm& arm) {
  if (arm.epoch <= void_through_ || (grant_ && arm.epoch < grant_->epoch)) return;
  if (grant_ && arm.epoch == grant_->epoch && arm.demote_at < grant_->demote_at) return;
  if (grant_ && arm.epoch != grant_->epoch && demotion_) {
    demotion_->kill_at = std::min(demotion_->kill_at, grant_->kill_at);
  }
  grant_ = arm;
  inherited_.reset();
  newest_epoch_ = std::max(newest_epoch_, arm.epoch);
}

void GuardLogic::on_request(const RunAction& request) {
  newest_epoch_ = std::max(newest_epoch_, request.epoch);
  if (request.action == Action::demote) begin_demotion(request.epoch);
  if (open_requests() >= kMaxOpenRequests) {
    answer({request.id}, "the guard has too many open requests", {.killable = killable()});
  } else if (request.action == Action::demote) {
    demotion_->askers.push_back(request.id);
  } else if (request.action == Action::observe) {
    observers_.push_back(request.id);
    if (look_ && look_->observers.empty() && !job_ && !attempting()) cancel_look();
  } else {
    queue_.push_back(request);
  }
}

void GuardLogic::on_task_ended(const TaskResult& result) {
  TANIST_ASSERT(task_running_);
  task_running_ = false;
  if (job_) {
    job_->result = result;
  } else if (attempting() && demotion_->attempt->demote == Progress::running) {
    on_demote_ended(result);
  }
}

void GuardLogic::report_progress() {
  if (job_) effects_.emplace_back(Progressed{job_->request.id});
  if (!attempting()) return;
  for (const std::uint64_t id : demotion_->askers) effects_.emplace_back(Progressed{id});
}

void GuardLogic::on_look(const Look& look) {
  TANIST_ASSERT(look_);
  const RequestIds observers = std::exchange(look_, std::nullopt)->observers;
  const ServiceRole role = look.observation.role;
  seen_active_ = role == ServiceRole::active;
  seen_killable_ = look.observation.killable;
  if (!look.process.empty()) seen_process_ = look.process;
  if (!std::exchange(look_failing_, !look.failure.empty()) && look_failing_) {
    note(log::Level::warn, fmt::format("The service's role is unknown: {}.", look.failure));
  }
  if (attempting()) {
    judge_attempt(look);
  } else if (job_) {
    finish_job(look);
  } else {
    effects_.emplace_back(Observed{look.observation});
    if (inherited_ && role == ServiceRole::standby) disarm();
  }
  if (role == ServiceRole::active || look_failing_) demoted_by_drain_ = false;
  answer(observers, "", look.observation);
}

void GuardLogic::on_service_changed() {
  next_look_at_ = now_;
  if (!job_ && !attempting()) cancel_look();
}

// Once the lease has lapsed, a guard that takes over from this one has no time to spare.
void GuardLogic::keep_marker() {
  if (!grant_) return;
  const GuardMarker marker{grant_->epoch,
                           now_ < grant_->demote_at ? grant_->kill_at - grant_->demote_at : Duration::zero(),
                           seen_process_};
  if (std::exchange(marked_, marker) != marker) effects_.emplace_back(guard_effect::Armed{marker});
}

void GuardLogic::advance() {
  keep_marker();
  enforce_lease();
  if (demotion_) advance_demotion();
  if (alone_ && !demotion_) {
    cancel_look();
    cancel_task();
    exited_ = !task_running_;
    if (exited_) effects_.emplace_back(guard_effect::Exit{});
  } else if (!alone_ && !attempting()) {
    advance_jobs();
    advance_looks();
  }
}

void GuardLogic::advance_jobs() {
  if (queue_.empty()) return;
  if (job_ && look_ && now_ >= look_->overdue_at) {
    cancel_look();
    finish_job({{.killable = killable()}, "the service did not tell its role in time"});
  }
  if (!job_) start_job();
}

void GuardLogic::advance_looks() {
  if (task_running_) return;
  if (!look_) {
    if (job_ || !observers_.empty() || now_ >= next_look_at_) start_look();
  } else if (!job_ && now_ >= look_->overdue_at) {
    look_->overdue_at = now_ + kLookPatience;
    effects_.emplace_back(Observed{{.killable = killable()}});
  }
}

void GuardLogic::start_job() {
  cancel_look();
  job_ = Job{std::move(queue_.front())};
  queue_.pop_front();
  if (std::string why = refusal(job_->request); !why.empty()) {
    job_->result = TaskResult{.detail = std::move(why)};
  } else {
    start_task(task_for(job_->request));
  }
}

std::string GuardLogic::refusal(const RunAction& request) const {
  if (demotion_) return "a demotion is still unconfirmed";
  if (request.action == Action::follow && !request.upstream) return "there is no active to follow";
  // A grant that had run out would have begun a demotion by now.
  if (request.action == Action::promote && (!grant_ || grant_->epoch != request.epoch)) {
    return fmt::format("the guard holds no lease for epoch {}", static_cast<std::int64_t>(request.epoch));
  }
  if (request.action == Action::promote && watchdog_.forbids_active()) {
    return fmt::format("a watchdog is required, but {}", watchdog_.failure());
  }
  return "";
}

void GuardLogic::finish_job(const Look& look) {
  const Job job = *std::exchange(job_, std::nullopt);
  const std::string failure = verdict(job.request.action, *job.result, look);
  demoted_by_drain_ = job.result->demoted && failure.empty() && look.failure.empty();
  answer({job.request.id}, failure, look.observation);
}

void GuardLogic::start_task(Task task) {
  TANIST_ASSERT(!task_running_ && !look_);
  task_running_ = true;
  task_cancelled_ = false;
  demoted_by_drain_ = false;
  effects_.emplace_back(guard_effect::StartTask{std::move(task)});
}

void GuardLogic::cancel_task() {
  if (task_running_ && !std::exchange(task_cancelled_, true))
    effects_.emplace_back(guard_effect::CancelTask{});
}

void GuardLogic::start_look() {
  look_ = OpenLook{.overdue_at = now_ + kLookPatience};
  if (queue_.empty()) look_->observers = std::exchange(observers_, {});
  next_look_at_ = now_ + policy_.look_interval;
  effects_.emplace_back(guard_effect::StartLook{newest_epoch_});
}

void GuardLogic::cancel_look() {
  if (!look_) return;
  observers_.insert(observers_.begin(), look_->observers.begin(), look_->observers.end());
  look_.reset();
  effects_.emplace_back(guard_effect::CancelLook{});
}

void GuardLogic::answer(const RequestIds& ids, const std::string& failure, const Observation& observation) {
  for (const std::uint64_t id : ids) {
    effects_.emplace_back(ActionFinished{id, failure.empty(), failure, observation});
  }
}

std::size_t GuardLogic::open_requests() const {
  return queue_.size() + observers_.size() + (look_ ? look_->observers.size() : 0) + (job_ ? 1 : 0) +
         (demotion_ ? demotion_->askers.size() + demotion_->cut_short.size() : 0);
}

Instant GuardLogic::next_wake() const {
  Instant wake = kNever;
  if (!started_ || exited_) return wake;
  // Whatever was due has been done, or waits for an answer from the service.
  const auto consider = [&](Instant due) { wake = due > now_ ? std::min(wake, due) : wake; };
  if (grant_) consider(grant_->demote_at);
  if (demotion_) consider(kill_deadline());
  if (demotion_ && !demotion_->attempt) consider(demotion_->retry_at);
  consider(look_ ? look_->overdue_at : next_look_at_);
  return std::min(wake, watchdog_.wake_at());
}

void GuardLogic::note(log::Level level, std::string text) {
  effects_.emplace_back(guard_effect::Note{level, std::move(text)});
}

}  // namespace tanist::controller
