#include "tests/simulation/cluster/simulated_guard.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "support/overloaded.h"
#include "tests/simulation/cluster/model_resources.h"

namespace tanist::simulation {
namespace {

// Always the same, so that messages keep their order.
constexpr Duration kChannelDelay = 50us;
constexpr Duration kSpawnTime = 5ms;
constexpr Duration kSweepTime = 1ms;
constexpr Duration kDiskPollInterval = 5ms;
constexpr Duration kLastWriteTimeout = 2s;

}  // namespace

namespace guard_effect = controller::guard_effect;
namespace guard_event = controller::guard_event;
namespace supervisor_effect = controller::supervisor_effect;
namespace supervisor_event = controller::supervisor_event;

// One guard process, with its files.
class SimulatedGuard::Run {
 public:
  explicit Run(SimulatedGuard& link)
      : process(std::make_shared<Process>(link.machine_.scheduler, link.machine_.host)),
        link_(link),
        machine_(link.machine_),
        hooks_(machine_, process,
               [this](const controller::GuardEvent& event) {
                 if (!resources_ || !resources_->intercept(event)) step(event);
               }),
        timer_(process, machine_.clock, [this] { step(guard_event::Tick{}); }) {
    process->pause_for(kSpawnTime);
    if (!machine_.resources.empty())
      resources_.emplace(machine_, process, hooks_,
                         [this](const controller::GuardEvent& event) { step(event); });
    process->after(kSpawnTime + kChannelDelay, [this] { take_lock(); });
  }

  void deliver(controller::ToGuard message) {
    process->after(kChannelDelay, [this, message = std::move(message)] { on_message(message); });
  }

  void notice(controller::GuardEvent event) {
    process->after(kChannelDelay, [this, event = std::move(event)] { step(event); });
  }

  void kill() {
    if (!process->alive()) return;
    process->end();
    hooks_.abandon();
  }

  const std::shared_ptr<Process> process;

 private:
  void on_message(const controller::ToGuard& message) {
    std::visit(Overloaded{[this](const controller::GuardSettings& settings) {
                            if (std::exchange(hands_off_, settings.hands_off) != hands_off_ && resources_)
                              resources_->group().set_hands_off(hands_off_);
                            step(controller::GuardPolicy{.look_interval = settings.look_interval,
                                                         .has_kill_hook = machine_.service.kind().kill_hook,
                                                         .hands_off = hands_off_});
                          },
                          [this](controller::GuardPing ping) { tell(ping); },
                          [this](const controller::Handoff& handoff) {
                            step(guard_event::TookOver{handoff, inherit(handoff.process)});
                          },
                          [this](controller::KillHeard heard) { step(heard); },
                          [this](const controller::GuardRequest& request) {
                            if (const auto* action = std::get_if<controller::RunAction>(&request))
                              return step(*action);
                            const auto& arm = std::get<controller::Arm>(request);
                            if (resources_) resources_->group().on_grant(arm);
                            step(arm);
                          }},
               message);
  }

  void step(const controller::GuardEvent& event) {
    const controller::GuardDecision decision = logic_.step(machine_.clock.now(), event);
    for (const controller::GuardEffect& effect : decision.effects) carry_out(effect);
    timer_.tick_by(decision.wake_at);
  }

  // Tells whether the effect was one for the service.
  bool give_to_resources(const controller::GuardEffect& effect) {
    controller::ResourceGroup& group = resources_->group();
    if (const auto* look = std::get_if<guard_effect::StartLook>(&effect)) {
      group.look(look->epoch, [this](const controller::LookResult& seen) { step(seen); });
    } else if (const auto* task = std::get_if<guard_effect::StartTask>(&effect)) {
      group.perform(task->task,
                    [this](const controller::TaskResult& result) { step(guard_event::TaskEnded{result}); });
    } else if (const auto* kill = std::get_if<guard_effect::StartKill>(&effect)) {
      group.kill(kill->epoch,
                 [this](const controller::TaskResult& result) { step(guard_event::KillEnded{result}); });
    } else if (std::holds_alternative<guard_effect::CancelLook>(effect)) {
      group.cancel_look();
    } else if (std::holds_alternative<guard_effect::CancelTask>(effect)) {
      group.cancel_task();
    } else {
      return false;
    }
    return true;
  }

  void carry_out(const controller::GuardEffect& effect) {
    if (resources_ && give_to_resources(effect)) return;
    std::visit(
        Overloaded{[this](guard_effect::StartLook) { hooks_.look(); },
                   [this](guard_effect::CancelLook) { hooks_.cancel_look(); },
                   [this](const guard_effect::StartTask& start) { hooks_.perform(start.task); },
                   [this](guard_effect::CancelTask) { hooks_.cancel_task(); },
                   [this](guard_effect::StartKill) { hooks_.kill(); },
                   [this](const guard_effect::Armed& armed) {
                     write([this, armed] { machine_.guard_marker = armed.marker; });
                   },
                   [this](guard_effect::Disarmed disarmed) {
                     write([this] { machine_.guard_marker.reset(); });
                     if (disarmed.grant) tell(controller::GrantEnded{*disarmed.grant});
                   },
                   [this](const guard_effect::KeepKill& keep) {
                     write([this, keep] { machine_.guard_kills.push_back(keep.killed); });
                   },
                   [this](guard_effect::ForgetKills) { write([this] { machine_.guard_kills.clear(); }); },
                   [this](const guard_effect::Note& note) { machine_.record("Guard: " + note.text); },
                   [this](guard_effect::Exit) { exit(); },
                   [this](const controller::Handoff& handoff) { tell(handoff); },
                   [this](const controller::GuardReport& report) { tell(report); }},
        effect);
  }

  void tell(controller::FromGuard message) { link_.hear(*this, std::move(message)); }
  bool inherit(const std::string& server) { return logic_.wants_process(server) && hooks_.inherit(server); }
  [[nodiscard]] bool disk_hangs() const { return machine_.scheduler.now() < link_.disk_hung_until_; }

  void take_lock() {
    const std::shared_ptr<Process>& holder = machine_.guard_lock_holder;
    if (disk_hangs() || (holder && holder->alive())) {
      return process->after(kDiskPollInterval, [this] { take_lock(); });
    }
    machine_.guard_lock_holder = process;
    const std::optional<controller::GuardMarker> marker = machine_.guard_marker;
    const guard_event::Started started{marker, marker && inherit(marker->process), machine_.guard_kills};
    flush();
    step(started);
  }

  void write(Action change) {
    unwritten_.push_back(std::move(change));
    if (unwritten_.size() == 1 && machine_.guard_lock_holder == process) flush();
  }

  void flush() {
    if (disk_hangs()) return process->after(kDiskPollInterval, [this] { flush(); });
    for (const Action& change : std::exchange(unwritten_, {})) change();
    if (exiting_) process->end();
  }

  void exit() {
    exiting_ = true;
    if (resources_) resources_->halt();
    if (unwritten_.empty()) return process->end();
    process->after(kLastWriteTimeout, [this] { process->end(); });
  }

  SimulatedGuard& link_;
  Machine& machine_;
  ModelHooks hooks_;
  std::optional<GuardedResources> resources_;
  bool hands_off_ = false;
  controller::GuardLogic logic_{{}};
  TickTimer timer_;
  std::vector<Action> unwritten_;
  bool exiting_ = false;
};

SimulatedGuard::SimulatedGuard(Machine& machine, std::shared_ptr<Process> sidecar, OnReport on_report,
                               controller::HandsOff at_first)
    : machine_(machine),
      sidecar_(std::move(sidecar)),
      on_report_(std::move(on_report)),
      supervisor_(*machine.settings, at_first),
      timer_(sidecar_, machine.clock, [this] { supervise(supervisor_event::Tick{}); }) {
  supervise(supervisor_event::Tick{});
}

SimulatedGuard::~SimulatedGuard() { runs_.back()->process->end(); }

bool SimulatedGuard::running() const { return runs_.back()->process->alive(); }
void SimulatedGuard::send(const controller::GuardRequest& request) { supervise(request); }
void SimulatedGuard::reload(const config::Settings& settings) {
  supervise(controller::guard_settings(settings));
}
void SimulatedGuard::notice_service_death() { runs_.back()->notice(guard_event::ServiceChanged{}); }
void SimulatedGuard::notice_sidecar_death() { runs_.back()->notice(guard_event::SidecarGone{}); }
void SimulatedGuard::freeze(Duration span) { runs_.back()->process->pause_for(span); }

void SimulatedGuard::hang_disk(Duration span) {
  disk_hung_until_ = std::max(disk_hung_until_, machine_.scheduler.now() + span);
}

void SimulatedGuard::kill() {
  if (!running()) return;
  runs_.back()->kill();
  hear(*runs_.back(), supervisor_event::GuardLost{"died"});
}

void SimulatedGuard::supervise(const controller::SupervisorEvent& event) {
  for (const controller::SupervisorEffect& effect : supervisor_.step(machine_.clock.now(), event)) {
    std::visit(Overloaded{[this](supervisor_effect::Launch) { launch(); },
                          [this](const supervisor_effect::Dismiss& order) { dismiss(order.why); },
                          [this](const controller::ToGuard& message) { runs_.back()->deliver(message); },
                          [this](const controller::GuardReport& report) {
                            if (sidecar_->alive()) on_report_(report);
                          }},
               effect);
  }
  timer_.tick_by(supervisor_.wake_at());
}

void SimulatedGuard::launch() { connected_ = runs_.emplace_back(std::make_unique<Run>(*this)).get(); }

void SimulatedGuard::dismiss(const std::string& why) {
  machine_.record("The guard " + why + "; starting another.");
  connected_ = nullptr;
  runs_.back()->kill();
  sidecar_->after(kSweepTime, [this] { supervise(supervisor_event::Dismissed{}); });
}

void SimulatedGuard::hear(const Run& from, controller::SupervisorEvent event) {
  sidecar_->after(kChannelDelay, [this, &from, event = std::move(event)] {
    if (connected_ == &from) supervise(event);
  });
}

}  // namespace tanist::simulation
