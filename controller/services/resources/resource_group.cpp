#include "controller/services/resources/resource_group.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <fmt/core.h>

#include "coordination/recipes/include/tanist/retry.h"

namespace tanist::controller {
namespace {

constexpr coordination::RetryPolicy kRestartPauses{.first_pause = 200ms, .longest_pause = 3200ms};
constexpr Duration kStopRetryPause = 1s;
// After this long with all running, the resources count as well again.
constexpr Duration kSteadyRun = 3s;
constexpr Duration kProgressInterval = 250ms;

// Answers once two parts have, with the failures of both.
std::function<void(TaskResult)> after_both(Service::TaskDone done) {
  return [done = std::move(done), first = std::make_shared<std::optional<TaskResult>>()](TaskResult result) {
    if (!*first) {
      *first = std::move(result);
      return;
    }
    const TaskResult& other = **first;
    result.ok &= other.ok;
    result.promotion_at_large |= other.promotion_at_large;
    result.detail += (result.detail.empty() || other.detail.empty() ? "" : "; ") + other.detail;
    done(std::move(result));
  };
}

Resource::Done as_result(Service::TaskDone done) {
  return [done = std::move(done)](const std::string& failure) {
    done({.ok = failure.empty(), .detail = failure});
  };
}

}  // namespace

bool ResourceGroup::Item::may_run() const {
  return work == Work::start || (state == State::unknown ? settings.monitored() : state != State::stopped);
}

ResourceGroup::ResourceGroup(Host host, std::vector<Member> members, bool alone,
                             std::unique_ptr<Service> inner)
    : host_(std::move(host)), alone_(alone), inner_(std::move(inner)) {
  for (Member& member : members) {
    Item& item = items_.emplace_back(Item{std::move(member)});
    item.probed = !item.settings.monitored();
    item.resource->on_change = [this, &item] {
      item.monitor_at = Instant::min();
      soon();
    };
  }
  soon();
}

void ResourceGroup::on_grant(const Arm& grant) {
  if (grant.epoch == ended_ && hands_off_) return;
  hands_off_ = false;
  granted_ |= grant.epoch != ended_;
  if (!grant_ || std::pair(grant.epoch, grant.ends_at) > std::pair(grant_->epoch, grant_->ends_at))
    grant_ = grant;
  soon();
}

void ResourceGroup::set_hands_off(bool on) {
  hands_off_ = on;
  if (!on || task_waiter_ || kill_waiter_) return;
  if (grant_) ended_ = grant_->epoch;
  granted_ = false;
  aim(Target::as_they_are);
}

void ResourceGroup::assume_started() {
  for (Item& item : items_) {
    if (item.state == State::unknown && !item.settings.monitored()) item.state = State::running;
  }
}

bool ResourceGroup::entitled() const {
  return grant_ && grant_->epoch != ended_ && host_.now() < grant_->demote_at;
}

bool ResourceGroup::holds_any() const { return std::ranges::any_of(items_, &Item::may_run); }

void ResourceGroup::aim(Target target) {
  if (std::exchange(target_, target) == target) return;
  retry_at_ = Instant::min();
  by_force_ = false;
  up_since_.reset();
  for (Item& item : items_) item.stop_failure.clear();
  if (target == Target::up) {
    deaths_.clear();
    failed_before_ |= std::exchange(gave_up_at_, std::nullopt).has_value();
  }
  soon();
}

void ResourceGroup::end_role() {
  if (grant_) ended_ = grant_->epoch;
  aim(Target::down);
  retry_at_ = Instant::min();
  for (Item& item : items_) {
    if (item.state == State::unknown) item.state = State::failed;
  }
  soon();
}

void ResourceGroup::look(Epoch epoch, LookDone done) {
  epoch_ = std::max(epoch_, epoch);
  look_ = OpenLook{std::move(done)};
  inner_->look(epoch, [this](LookResult seen) {
    if (alone_ && !std::ranges::all_of(items_, &Item::probed)) {
      look_->seen = std::move(seen);
      return;
    }
    follow(seen.observation);
    const LookDone tell = seen.partial ? look_->done : std::exchange(look_, std::nullopt)->done;
    tell(completed(std::move(seen)));
  });
}

void ResourceGroup::cancel_look() {
  look_.reset();
  inner_->cancel_look();
}

// Looks decide too, since no promotion runs for what is adopted, or under a guard that replaces another.
void ResourceGroup::follow(const Observation& inner) {
  if (inner.role == ServiceRole::active) inner_out_ = false;
  if (hands_off_) return;
  const bool runs = std::ranges::any_of(
      items_, [](const Item& item) { return item.state == State::running || item.state == State::failed; });
  if (inner.role == ServiceRole::standby || inner.role == ServiceRole::stopped) {
    aim(Target::down);
  } else if (entitled() && (inner.role == ServiceRole::active || (runs && target_ != Target::down))) {
    aim(Target::up);
  }
}

LookResult ResourceGroup::completed(LookResult look) const {
  Observation& seen = look.observation;
  seen.holds_resources = holds_any();
  seen.resource_restarts = restarts_;
  seen.overrun = Duration::zero();
  std::string obstacle;
  for (const Item& item : items_) {
    if (!item.settings.killable()) *seen.overrun += item.settings.stop_timeout;
    if (alone_) seen.killable |= item.settings.killable() && item.obstacle.empty();
    if (!item.obstacle.empty()) obstacle = item.settings.name + " " + item.obstacle;
  }
  // A service is not sent round and round for a resource that can start nowhere.
  if (seen.fault.empty()) (failed_before_ && !alone_ ? seen.resource_trouble : seen.fault) = fault();
  // To adopt it would start the rest with nobody fenced, though another host may be running them.
  if (alone_ && target_ == Target::as_they_are && runs_in_part())
    seen.fault = "only some of its resources run; stop them, or start the rest";
  if (target_ != Target::up && gave_up_at_ && host_.now() < *gave_up_at_ + kFailureMemory)
    seen.resource_trouble = "lately, " + last_failure_;
  // Beside a service, a resource that cannot run is no reason to be left with no active at all.
  if (!obstacle.empty()) (alone_ ? seen.denied : seen.resource_trouble) = obstacle;
  if (!alone_) return look;

  const auto any_is = [&](State state) { return std::ranges::count(items_, state, &Item::state) > 0; };
  if (target_ == Target::up || any_is(State::running) || any_is(State::failed)) {
    seen.role = ServiceRole::active;
  } else if (seen.holds_resources) {
    look.failure = obstacle.empty() ? "a resource is still starting" : obstacle;
  } else if (any_is(State::stopped)) {
    seen.role = ServiceRole::standby;
  }
  return look;
}

bool ResourceGroup::runs_in_part() const {
  const auto lacking = [](const Item& item) {
    return item.settings.monitored() && item.state != State::running;
  };
  return holds_any() && std::ranges::any_of(items_, lacking);
}

std::string ResourceGroup::fault() const {
  const bool steady = up_since_ && host_.now() >= *up_since_ + kSteadyRun;
  return target_ == Target::up && gave_up_at_ && !steady ? last_failure_ + ", again and again" : "";
}

void ResourceGroup::perform(const Task& task, TaskDone done) {
  epoch_ = std::max(epoch_, task.epoch);
  task_cancelled_ = false;
  if (task.kind == TaskKind::promote) return promote(task, std::move(done));
  if (task.kind != TaskKind::demote && task.kind != TaskKind::drain) return run_inner(task, std::move(done));
  end_role();
  if (task.kind == TaskKind::demote && !alone_) return demote_side_by_side(task, done);
  task_waiter_ = [this, task, done = std::move(done)](const std::string& failure) {
    if (failure.empty() && !task_cancelled_) return run_inner(task, done);
    done({.detail = failure.empty() ? "it was cut short" : failure});
  };
}

void ResourceGroup::run_inner(const Task& task, TaskDone done) {
  inner_busy_ = true;
  inner_->perform(task, [this, done = std::move(done)](TaskResult result) {
    inner_busy_ = false;
    done(std::move(result));
  });
}

// Beside a service they start in the background, so that its standbys and its clients do not wait for them.
void ResourceGroup::promote(const Task& task, TaskDone done) {
  inner_out_ = false;
  run_inner(task, [this, done = std::move(done)](TaskResult result) {
    if (!result.ok || task_cancelled_) return done(std::move(result));
    ended_.reset();
    granted_ = grant_.has_value();
    aim(Target::up);
    if (!alone_) return done(std::move(result));
    task_waiter_ = [done](const std::string& failure) {
      done({.ok = failure.empty(), .detail = failure, .refused = !failure.empty()});
    };
    soon();
  });
}

// The service does not wait its turn, or a resource that is slow to stop would get it killed.
void ResourceGroup::demote_side_by_side(const Task& task, const TaskDone& done) {
  const auto part_done = after_both([this, done](TaskResult result) {
    stop_peeking();
    done(std::move(result));
  });
  task_waiter_ = as_result(part_done);
  run_inner(task, [this, part_done](TaskResult result) {
    peeking_ = result.ok && task_waiter_ && !task_cancelled_;
    if (peeking_) {
      inner_->look(epoch_, [this](const LookResult& seen) {
        peeking_ = seen.partial;
        inner_out_ = seen.failure.empty() && seen.observation.role != ServiceRole::active;
      });
    }
    part_done(std::move(result));
  });
}

void ResourceGroup::stop_peeking() {
  if (std::exchange(peeking_, false)) inner_->cancel_look();
}

// A stop that is under way goes on, since to break it off could only leave more running.
void ResourceGroup::cancel_task() {
  task_cancelled_ = true;
  stop_peeking();
  if (inner_busy_) inner_->cancel_task();
  answer(task_waiter_, "it was cut short");
  soon();
}

void ResourceGroup::kill(Epoch epoch, TaskDone done) {
  end_role();
  by_force_ = true;
  if (inner_out_) {
    kill_waiter_ = as_result(std::move(done));
    return;
  }
  const auto part_done = after_both(std::move(done));
  kill_waiter_ = as_result(part_done);
  inner_->kill(epoch, part_done);
}

void ResourceGroup::soon() {
  host_.wake_at(host_.now(), [this] { advance(); });
}

void ResourceGroup::advance() {
  const Instant now = host_.now();
  if (target_ == Target::up) bring_up();
  if (target_ == Target::down) bring_down();
  for (Item& item : items_) {
    if (item.work == Work::none && item.settings.monitored() && now >= item.monitor_at) monitor(item);
  }
  if (look_ && look_->seen && std::ranges::all_of(items_, &Item::probed)) {
    const OpenLook look = *std::exchange(look_, std::nullopt);
    follow(look.seen->observation);
    changed_ = false;
    answers_.insert(answers_.begin(), [done = look.done, seen = completed(*look.seen)] { done(seen); });
    soon();
  } else {
    host_.wake_at(next_wake(), [this] { advance(); });
  }
  for (const auto& give : std::exchange(answers_, {})) give();
  // Each action has a timeout of its own, which may be longer than a hook's.
  if (task_waiter_) host_.events.on_progress();
  if (std::exchange(changed_, false)) host_.events.on_change();
}

Instant ResourceGroup::next_wake() const {
  const Instant now = host_.now();
  Instant wake = task_waiter_ ? now + kProgressInterval : kNever;
  if (retry_at_ > now) wake = std::min(wake, retry_at_);
  if (grant_ && grant_->kill_at > now) wake = std::min(wake, grant_->kill_at);
  for (const Item& item : items_) {
    if (item.work == Work::none && item.settings.monitored()) wake = std::min(wake, item.monitor_at);
  }
  return wake;
}

void ResourceGroup::answer(Resource::Done& waiter, std::string failure) {
  if (!waiter) return;
  answers_.emplace_back(
      [done = std::exchange(waiter, nullptr), failure = std::move(failure)] { done(failure); });
}

void ResourceGroup::bring_up() {
  const auto changing = [](const Item& item) { return item.work == Work::start || item.work == Work::stop; };
  if (std::ranges::any_of(items_, changing) || !std::ranges::all_of(items_, &Item::probed)) return;
  const auto first =
      std::ranges::find_if(items_, [](const Item& item) { return item.state != State::running; });
  if (first == items_.end()) {
    up_since_ = up_since_.value_or(host_.now());
    if (host_.now() > *up_since_ + kDeathWindow) {
      failed_before_ = false;
      gave_up_at_.reset();
    }
    return answer(task_waiter_, "");
  }
  up_since_.reset();
  if (!entitled() || host_.now() < retry_at_) return;
  // Those after it may depend on it.
  for (Item& item : std::ranges::subrange(first, items_.end()) | std::views::reverse) {
    if (item.state == State::running || item.state == State::failed) return stop(item);
  }
  start(*first);
}

void ResourceGroup::bring_down() {
  // The guard may have no kill to order, when the service itself has none.
  const bool ending = granted_ && grant_->epoch == ended_;
  // Nor may that wait for the next try at a stop that has failed.
  if (ending && host_.now() >= grant_->kill_at && !std::exchange(by_force_, true)) retry_at_ = Instant::min();
  if (host_.now() < retry_at_) return;
  std::string failure;
  for (Item& item : items_ | std::views::reverse) {
    if (!item.stop_failure.empty()) {
      failure = item.settings.name + " " + item.stop_failure;
      if (!by_force_) break;  // What it depends on must stay.
    } else if (item.work == Work::stop || item.may_run()) {
      if (item.state == State::unknown && item.work != Work::start) continue;  // Its monitor will tell.
      if (item.work != Work::stop) stop(item);
      if (by_force_ && item.work == Work::stop && !std::exchange(item.cancelled, true)) item.resource->kill();
      return;
    }
  }
  for (Item& item : items_) item.stop_failure.clear();
  if (!failure.empty()) retry_at_ = host_.now() + kStopRetryPause;
  by_force_ &= !failure.empty();
  if (ending && failure.empty()) granted_ = false;
  answer(task_waiter_, failure);
  answer(kill_waiter_, failure);
}

bool ResourceGroup::make_idle(Item& item) {
  if (item.work != Work::none && !std::exchange(item.cancelled, true)) item.resource->cancel();
  if (item.work != Work::none) return false;
  item.cancelled = false;
  return true;
}

void ResourceGroup::start(Item& item) {
  if (!make_idle(item)) return;
  item.work = Work::start;
  host_.note(false, fmt::format("Starting {}.", item.settings.name));
  item.resource->start(epoch_, [this, &item](const std::string& failure) {
    item.work = Work::none;
    item.state = failure.empty() ? State::running : State::failed;
    item.restarts.reset();
    item.monitor_at = std::min(item.monitor_at, host_.now() + item.settings.interval);
    if (!failure.empty() && target_ == Target::up) count_death(item, failure);
    soon();
  });
}

void ResourceGroup::stop(Item& item) {
  if (!make_idle(item)) return;
  item.work = Work::stop;
  host_.note(false, fmt::format("Stopping {}.", item.settings.name));
  item.resource->stop(epoch_, [this, &item](const std::string& failure) {
    item.work = Work::none;
    item.probed = true;
    item.state = failure.empty() ? State::stopped : State::failed;
    item.monitor_at = host_.now() + item.settings.interval;
    changed_ |= !task_waiter_ && target_ != Target::up;
    if (!failure.empty() && target_ == Target::up) {
      count_death(item, failure);
    } else if (!failure.empty()) {
      item.stop_failure = failure;
      host_.note(true, fmt::format("{} {}.", item.settings.name, failure));
    }
    soon();
  });
}

void ResourceGroup::monitor(Item& item) {
  make_idle(item);
  item.work = Work::monitor;
  item.monitor_at = host_.now() + item.settings.interval;
  const bool should_run = target_ == Target::up && item.state == State::running;
  item.resource->monitor(epoch_, should_run, [this, &item](const Resource::Finding& finding) {
    item.work = Work::none;
    if (!item.cancelled) on_finding(item, finding);
    soon();
  });
}

void ResourceGroup::on_finding(Item& item, const Resource::Finding& finding) {
  const State before = item.state;
  const bool first = !std::exchange(item.probed, true);
  changed_ |= std::exchange(item.obstacle, finding.obstacle) != finding.obstacle && !first;
  if (finding.state == State::unknown) return;
  // Only a stop, or a monitor that is sure, shows that what ran here is gone.
  if (finding.doubtful && target_ == Target::down && before != State::unknown) return;
  if (std::exchange(item.run, finding.run) != finding.run && target_ == Target::up) {
    ++restarts_;
    changed_ = true;
  }
  const bool restarted =
      std::exchange(item.restarts, finding.restarts).value_or(finding.restarts) < finding.restarts;
  if (target_ == Target::up && before == State::running && (restarted || finding.state != State::running)) {
    count_death(item,
                finding.state == State::running ? "died, and was restarted by systemd" : finding.detail);
    if (finding.state != State::running) item.state = State::failed;
  } else if (target_ != Target::up || before != State::failed) {
    item.state = finding.state;
    changed_ |= item.state != before && !(first && alone_);
  }
}

void ResourceGroup::count_death(const Item& item, const std::string& predicate) {
  const Instant now = host_.now();
  std::erase_if(deaths_, [&](Instant at) { return now > at + kDeathWindow; });
  retry_at_ = now + (deaths_.empty() ? 0s : kRestartPauses.pause(static_cast<int>(deaths_.size())));
  deaths_.push_back(now);
  ++restarts_;
  up_since_.reset();
  last_failure_ = item.settings.name + " " + predicate;
  gave_up_at_ = deaths_.size() > kRestartsInPlace ? std::optional(now) : std::nullopt;
  host_.note(true, last_failure_ + ".");
  changed_ = true;
  if (!task_waiter_) return;
  // A promotion fails at once, since another node may well do better.
  gave_up_at_ = now;
  answer(task_waiter_, last_failure_);
  end_role();
}

}  // namespace tanist::controller
