#include "tests/simulation/cluster/model_hooks.h"

#include <algorithm>
#include <utility>

namespace tanist::simulation {

using controller::TaskKind;

namespace {

int attached_replicas(const Machine& machine) {
  return static_cast<int>(std::ranges::count_if(machine.all_machines(), [&](const Machine* other) {
    return other->service.linked() && other->service.upstream() == machine.settings->node.address;
  }));
}

}  // namespace

ModelHooks::ModelHooks(Machine& machine, std::shared_ptr<Process> process, Report report)
    : machine_(machine),
      service_(machine.service),
      process_(std::move(process)),
      report_(std::move(report)),
      preset_(machine, process_, [this] { report_(controller::guard_event::ServiceChanged{}); }) {}

Duration ModelHooks::time_taken(Mischief mischief) {
  const Duration timeout = machine_.clock.true_span(machine_.settings->hooks.timeout);
  Random& random = machine_.scheduler.random();
  if (mischief == Mischief::hang) return timeout;
  if (mischief == Mischief::late) return random.between(timeout / 2, timeout * 99 / 100);
  return random.between(100us, service_.kind().redis ? 1ms : 15ms);
}

void ModelHooks::look() {
  const ServiceKind& kind = service_.kind();
  const Mischief mischief = kind.tells_role() || kind.tells_position() ? machine_.ailments.look : Mischief{};
  controller::LookResult look{service_.observe()};
  if (kind.redis && service_.running()) {
    look.observation.killable = !service_.busy() || can_kill();
    if (service_.busy()) look.failure = "it is busy";
  }
  if (!look.observation.instance.empty()) {
    look.process = std::to_string(service_.run());
    look.observation.saved = saved_;
    if (saving_) look.observation.activity = "is being saved aside";
    if (service_.primary()) look.observation.replicas = attached_replicas(machine_);
  }
  if (kind.managed) preset_.complete(look.observation);
  if (mischief == Mischief::fail || mischief == Mischief::hang) {
    look = {{.killable = can_kill()}, kind.tells_role() ? "the service did not say" : ""};
  }
  look.observation.port_refused = demote_failed_ && !service_.running();
  process_->after(time_taken(mischief), [this, count = ++looks_, run = service_.run(), look] {
    if (count != looks_) return;
    if (look.observation.killable) run_seen_ = run;
    report_(look);
  });
}

bool ModelHooks::demotes(TaskKind kind) const {
  return kind == TaskKind::demote || (kind == TaskKind::drain && !service_.kind().has_preset());
}

bool ModelHooks::can_kill() const {
  return service_.kind().kill_hook || service_.kind().managed ||
         (service_.kind().redis && service_.running() && run_seen_ == service_.run());
}

Mischief ModelHooks::mischief_for(TaskKind kind) const {
  const Ailments& ailments = machine_.ailments;
  if (kind == TaskKind::detach && !service_.kind().has_preset()) return Mischief::none;
  if (!service_.running() && !demotes(kind) && !service_.kind().managed) return Mischief::fail;
  if (kind == TaskKind::configure_replication || kind == TaskKind::prepare || kind == TaskKind::discard)
    return ailments.follow;
  if (kind == TaskKind::relieve || kind == TaskKind::resume) return Mischief::none;
  if (service_.kind().redis && service_.running()) {
    const bool ends_script = kind == TaskKind::demote && service_.habits.script == Habits::Script::reading;
    const bool needless = kind == TaskKind::demote && !service_.primary();
    if ((service_.busy() && !ends_script) || (service_.habits.denies && !needless)) return Mischief::fail;
  }
  if (kind == TaskKind::hold || kind == TaskKind::save) return Mischief::none;
  // Nothing could tell that the end of a drain's pause was a lie.
  const bool only_unpauses = service_.kind().redis && service_.primary();
  if (kind == TaskKind::promote)
    return ailments.promote == Mischief::lie && only_unpauses ? Mischief::none : ailments.promote;
  if (kind == TaskKind::follow || kind == TaskKind::detach) return ailments.follow;
  // Nothing could tell that the pause of a drain was a lie.
  return ailments.demote == Mischief::lie && !demotes(kind) ? Mischief::none : ailments.demote;
}

void ModelHooks::perform(const controller::Task& task) {
  require(!task_, "hooks: two overlap on {}", machine_.settings->node.name);
  task_ = task;
  ++machine_.tasks_run;
  run_at_start_ = service_.run();
  writes_at_start_ = service_.writes().size();
  failure_.clear();
  preset_.on_task_started(task.kind);
  Random& random = machine_.scheduler.random();
  const Mischief mischief = mischief_for(task.kind);
  if (task.kind == TaskKind::promote || task.kind == TaskKind::follow) saving_ = false;
  if (task.kind == TaskKind::follow)
    run_to_follow_ = machine_.find_machine(host_of(task.active_address))->service.run();
  if (mischief == Mischief::stuck) return;
  if (mischief == Mischief::slow) {
    ++tasks_;
    const config::Settings& settings = *machine_.settings;
    return promote_slowly(machine_.scheduler.now() + 3 * settings.hooks.timeout +
                          3 * settings.coordination.session_timeout / 2);
  }
  const Duration span = time_taken(mischief);
  const bool ok = mischief != Mischief::fail && mischief != Mischief::hang;
  // A promotion or a tending that fails may have done its work all the same.
  const bool heard = !service_.kind().redis || (!service_.busy() && !service_.habits.denies);
  const bool may_have_worked = task.kind == TaskKind::promote || task.kind == TaskKind::configure_replication;
  const bool works = ok ? mischief != Mischief::lie : may_have_worked && heard && random.chance(0.5);
  if (!works && demotes(task.kind) && !can_kill()) note_thwarted_demotion();

  const std::uint64_t count = ++tasks_;
  process_->after(random.between(0s, span), [this, count, works] {
    if (count == tasks_ && works) take_effect(*task_);
  });
  process_->after(span, [this, count, ok, refused = mischief == Mischief::fail] {
    if (count != tasks_) return;
    if (!failure_.empty()) return end_task({.detail = failure_});
    if (!ok || (!service_.running() && !demotes(task_->kind) && !service_.kind().managed))
      return end_task({.detail = "the hook failed", .refused = refused});
    end_task({.ok = true, .demoted = task_->kind == TaskKind::drain && demotes(task_->kind)});
  });
}

void ModelHooks::promote_slowly(Instant until) {
  machine_.promotion_progresses = true;
  process_->after(machine_.settings->hooks.timeout / 2, [this, until, count = tasks_] {
    if (count != tasks_) return;
    if (!service_.kind().managed && (!service_.running() || service_.run() != run_at_start_))
      return end_task({.detail = "the service died"});
    if (machine_.scheduler.now() < until) {
      report_(controller::guard_event::TaskProgressed{});
      if (count == tasks_) promote_slowly(until);
      return;
    }
    take_effect(*task_);
    end_task({.ok = true});
  });
}

void ModelHooks::save() {
  using Outcome = controller::SavedData::Outcome;
  saving_ = true;
  process_->after(machine_.scheduler.random().between(5ms, 300ms), [this, count = ++saves_,
                                                                    run = service_.run()] {
    if (count != saves_ || !std::exchange(saving_, false)) return;
    const Outcome outcome =
        service_.running() && service_.run() == run ? machine_.ailments.saving : Outcome::failed;
    if (outcome == Outcome::saved)
      machine_.saved_writes.insert(service_.writes().begin(), service_.writes().end());
    machine_.save_was_impossible |= outcome == Outcome::impossible;
    saved_ = {.id = std::to_string(count), .outcome = outcome, .path = "saved", .cause = "there is no room"};
    report_(controller::guard_event::ServiceChanged{});
  });
}

void ModelHooks::take_effect(const controller::Task& task) {
  if (service_.kind().managed) {
    failure_ = preset_.carry_out(task);
    return;
  }
  if (!service_.running()) return;
  if (task.kind == TaskKind::promote) {
    // The preset asks who it is first.
    if (service_.kind().redis &&
        task.instance != fmt::format("{}#{}", machine_.settings->node.name, service_.run()))
      return;
    // No hook can rule that out, so the sidecar must notice it afterwards.
    service_.shrank_unseen = service_.kind().position_hook && service_.writes().size() < writes_at_start_;
    service_.drop_unapplied_after(machine_.writes_at_claim);
    machine_.on_promotion(task.epoch);
    service_.promote();
    service_.shrank_unseen = false;
    machine_.record("(the service takes writes)");
  } else if (demotes(task.kind)) {
    if (service_.primary()) machine_.record("(the service is demoted)");
    service_.end_harmless_script();
    if (!service_.habits.denies) service_.demote();
  } else if (task.kind == TaskKind::drain) {
    service_.pause_writes();
  } else if (task.kind == TaskKind::follow) {
    if (service_.kind().redis && service_.primary()) return;  // The preset asks the role first.
    service_.follow(task.active_address);
    machine_.followed_run = run_to_follow_;
  } else if (task.kind == TaskKind::hold || task.kind == TaskKind::resume) {
    service_.hold_writes(task.kind == TaskKind::hold);
  } else if (task.kind == TaskKind::relieve) {
    service_.end_harmless_script();
  } else if (task.kind == TaskKind::save) {
    save();
  } else if (service_.kind().redis && !service_.primary()) {
    service_.follow(std::nullopt);
  }
}

void ModelHooks::end_task(controller::TaskResult result) {
  demote_failed_ = task_->kind == TaskKind::demote && !result.ok && !service_.kind().has_preset();
  task_.reset();
  machine_.promotion_progresses = false;
  report_(controller::guard_event::TaskEnded{std::move(result)});
}

void ModelHooks::cancel_task() {
  if (!task_) return;
  ++tasks_;
  process_->after(time_taken(Mischief::none), [this] { end_task({.detail = "it was cut short"}); });
}

void ModelHooks::kill() {
  const bool works = can_kill() && !machine_.ailments.kill_fails;
  preset_.on_task_started(TaskKind::demote);
  if (can_kill() && service_.running()) machine_.on_kill();
  if (!works && service_.primary()) {
    note_thwarted_demotion();
    machine_.kill_failed = true;
  }
  process_->after(time_taken(Mischief::none), [this, works] {
    if (works) {
      machine_.record("(the service is killed)");
      service_.crash();
    }
    report_(controller::guard_event::KillEnded{{.ok = works, .detail = works ? "" : "the kill failed"}});
  });
}

bool ModelHooks::inherit(const std::string& process) {
  if (!service_.running() || process != std::to_string(service_.run())) return false;
  run_seen_ = service_.run();
  return true;
}

void ModelHooks::abandon() {
  machine_.promotion_progresses = false;
  if (task_ && demotes(task_->kind) && !can_kill()) note_thwarted_demotion();
}

void ModelHooks::note_thwarted_demotion() {
  if (service_.primary() && !machine_.demotion_thwarted_at) {
    machine_.demotion_thwarted_at = machine_.scheduler.now();
  }
}

}  // namespace tanist::simulation
