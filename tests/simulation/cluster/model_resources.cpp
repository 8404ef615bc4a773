#include "tests/simulation/cluster/model_resources.h"

#include <utility>

namespace tanist::simulation {
namespace {

bool is_the_service(const Machine& machine, std::size_t index) {
  return machine.settings->resources_are_the_service() && index + 1 == machine.resources.size();
}

// A stop may be slow, and one that can be killed may also fail or hang.
class ResourceDriver final : public controller::Resource {
 public:
  ResourceDriver(Machine& machine, std::shared_ptr<Process> process, std::size_t index)
      : machine_(machine),
        process_(std::move(process)),
        index_(index),
        settings_(machine.settings->resources[index]) {
    if (!settings_.killable()) return;
    machine_.resources[index].on_change = [this, process = process_] {
      process->after(1ms, [this] { on_change(); });
    };
  }

  void start(controller::Epoch epoch, Done done) override {
    const Mischief mischief = machine_.ailments.resource_start;
    const bool works = mischief == Mischief::none || mischief == Mischief::late;
    if (!works) machine_.resource_failed_at = machine_.scheduler.now() + settings_.start_timeout;
    begin(mischief, settings_.start_timeout, [this, epoch, works, done = std::move(done)](bool cut_short) {
      if (works && !cut_short) run(epoch);
      done(works && !cut_short ? "" : "did not start");
    });
  }

  void stop(controller::Epoch /*epoch*/, Done done) override {
    Mischief mischief = machine_.ailments.resource_stop;
    if (!settings_.killable() && mischief != Mischief::none) mischief = Mischief::late;
    if (!resource_runs(machine_, index_)) mischief = Mischief::none;
    const bool works = mischief == Mischief::none || mischief == Mischief::late;
    if (!works) machine_.resource_failed_at = machine_.scheduler.now() + settings_.stop_timeout;
    begin(mischief, settings_.stop_timeout, [this, works, done = std::move(done)](bool killed) {
      if (works || killed) halt();
      done(works || killed ? "" : "did not stop");
    });
  }

  void monitor(controller::Epoch /*epoch*/, bool /*should_run*/, Found found) override {
    begin(Mischief::none, settings_.monitor_timeout, [this, found = std::move(found)](bool) {
      found({resource_runs(machine_, index_) ? State::running : State::stopped, "is not running"});
    });
  }

  void cancel() override { end_after(1ms, true); }
  void kill() override {
    if (settings_.killable()) end_after(1ms, true);
  }

 private:
  void begin(Mischief mischief, Duration timeout, std::function<void(bool)> ending) {
    require(!ending_, "resources: two actions overlap on {}", machine_.settings->node.name);
    ending_ = std::move(ending);
    const bool slow = mischief == Mischief::hang || mischief == Mischief::late;
    end_after(machine_.scheduler.random().between(slow ? timeout / 2 : 2ms, slow ? timeout * 9 / 10 : 10ms),
              false);
  }

  void end_after(Duration span, bool early) {
    process_->after(span, [this, early, count = ++actions_] {
      if (count == actions_ && ending_) std::exchange(ending_, nullptr)(early);
    });
  }

  void run(controller::Epoch epoch) {
    const std::string& name = machine_.settings->node.name;
    for (const Machine* other : machine_.all_machines()) {
      const bool stray =
          other->resources[index_].by_hand || (is_the_service(*other, index_) && other->service.stray());
      require(other == &machine_ || !resource_runs(*other, index_) || stray,
              "one active: {} runs on {} and {}", settings_.name, name, other->settings->node.name);
    }
    machine_.record(fmt::format("({} runs)", settings_.name));
    machine_.resources[index_].running = true;
    machine_.resources[index_].by_hand = false;
    if (!is_the_service(machine_, index_)) return;
    machine_.service.start(ModelService::Data::intact);
    machine_.on_resources_up(epoch);
    machine_.service.promote();
  }

  void halt() {
    if (resource_runs(machine_, index_)) machine_.record(fmt::format("({} has stopped)", settings_.name));
    machine_.resources[index_].running = false;
    if (is_the_service(machine_, index_)) machine_.service.demote();
  }

  Machine& machine_;
  std::shared_ptr<Process> process_;
  std::size_t index_;
  config::Resource settings_;
  std::function<void(bool early)> ending_;
  std::uint64_t actions_ = 0;
};

}  // namespace

config::Resource model_resource(bool unit, std::size_t index) {
  config::Resource resource{.name = fmt::format("{} {}", unit ? "unit" : "agent", index + 1),
                            .interval = 200ms};
  if (!unit) resource.kind = config::AgentResource{};
  resource.start_timeout = resource.stop_timeout = resource.monitor_timeout = unit ? 3s : 800ms;
  return resource;
}

bool resource_runs(const Machine& machine, std::size_t index) {
  return is_the_service(machine, index) ? machine.service.primary() : machine.resources[index].running;
}

// With null hooks, it has no role and every task succeeds.
class GuardedResources::Inner final : public controller::Service {
 public:
  Inner(std::shared_ptr<Process> process, ModelHooks* hooks) : process_(std::move(process)), hooks_(hooks) {}

  void look(controller::Epoch /*epoch*/, LookDone done) override {
    on_look = std::move(done);
    if (hooks_ != nullptr) return hooks_->look();
    process_->after(1us, [this, count = ++looks_] {
      if (count == looks_) std::exchange(on_look, nullptr)({});
    });
  }

  void cancel_look() override {
    ++looks_;
    if (hooks_ != nullptr) hooks_->cancel_look();
  }

  void perform(const controller::Task& task, TaskDone done) override {
    on_task = std::move(done);
    if (hooks_ != nullptr) return hooks_->perform(task);
    process_->after(1us, [this, drains = task.kind == controller::TaskKind::drain] {
      std::exchange(on_task, nullptr)({.ok = true, .demoted = drains});
    });
  }

  void cancel_task() override {
    if (hooks_ != nullptr) hooks_->cancel_task();
  }

  void kill(controller::Epoch /*epoch*/, TaskDone done) override {
    on_kill = std::move(done);
    if (hooks_ != nullptr) return hooks_->kill();
    process_->after(1us, [this] { std::exchange(on_kill, nullptr)({.ok = true}); });
  }

  bool inherit(const std::string& /*process*/) override { return false; }
  void reload(const controller::ServiceSettings& /*settings*/) override {}

  LookDone on_look;
  TaskDone on_task;
  TaskDone on_kill;

 private:
  std::shared_ptr<Process> process_;
  ModelHooks* hooks_;
  std::uint64_t looks_ = 0;
};

GuardedResources::GuardedResources(Machine& machine, const std::shared_ptr<Process>& process,
                                   ModelHooks& hooks, const ModelHooks::Report& report) {
  const bool alone = machine.settings->resources_are_the_service();
  auto inner = std::make_unique<Inner>(process, alone ? nullptr : &hooks);
  inner_ = inner.get();
  std::vector<controller::ResourceGroup::Member> members;
  members.reserve(machine.resources.size());
  for (const config::Resource& settings : machine.settings->resources)
    members.push_back({settings, std::make_unique<ResourceDriver>(machine, process, members.size())});
  const auto wake_at = [this, process, &clock = machine.clock](Instant when, std::function<void()> task) {
    const std::uint64_t count = ++alarms_;
    if (when == kNever) return;
    process->after(when > clock.now() ? clock.true_span(when - clock.now()) : 1us,
                   [this, count, task = std::move(task)] {
                     if (count == alarms_ && !halted_) task();
                   });
  };
  controller::ResourceGroup::Host host{
      .now = [&machine] { return machine.clock.now(); },
      .wake_at = wake_at,
      .note = [&machine](bool, const std::string& sentence) { machine.record("Guard: " + sentence); },
      .events = {.on_change = [report] { report(controller::guard_event::ServiceChanged{}); },
                 .on_progress = [report] { report(controller::guard_event::TaskProgressed{}); }}};
  group_ = std::make_unique<controller::ResourceGroup>(std::move(host), std::move(members), alone,
                                                       std::move(inner));
}

bool GuardedResources::intercept(const controller::GuardEvent& event) {
  if (const auto* look = std::get_if<controller::LookResult>(&event)) {
    std::exchange(inner_->on_look, nullptr)(*look);
  } else if (const auto* task = std::get_if<controller::guard_event::TaskEnded>(&event)) {
    std::exchange(inner_->on_task, nullptr)(task->result);
  } else if (const auto* kill = std::get_if<controller::guard_event::KillEnded>(&event)) {
    std::exchange(inner_->on_kill, nullptr)(kill->result);
  } else {
    return false;
  }
  return true;
}

}  // namespace tanist::simulation
