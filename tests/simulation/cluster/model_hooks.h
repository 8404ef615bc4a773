#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "controller/guard/logic/guard_logic.h"
#include "tests/simulation/cluster/machine.h"
#include "tests/simulation/cluster/model_preset.h"

namespace tanist::simulation {

// How one guard process looks at and changes the model service. Everything takes time, may go wrong as
// the machine's ailments say, and ends within the hook timeout. Hooks die with their guard.
class ModelHooks {
 public:
  using Report = std::function<void(const controller::GuardEvent&)>;

  ModelHooks(Machine& machine, std::shared_ptr<Process> process, Report report);

  void look();
  void cancel_look() { ++looks_; }
  void perform(const controller::Task& task);
  void cancel_task();
  void kill();
  bool inherit(const std::string& process);
  // Call it when the guard is killed.
  void abandon();

 private:
  [[nodiscard]] Mischief mischief_for(controller::TaskKind kind) const;
  [[nodiscard]] bool demotes(controller::TaskKind kind) const;
  [[nodiscard]] bool can_kill() const;
  Duration time_taken(Mischief mischief);
  void promote_slowly(Instant until);
  void save();
  void take_effect(const controller::Task& task);
  void end_task(controller::TaskResult result);
  void note_thwarted_demotion();

  Machine& machine_;
  ModelService& service_;
  std::shared_ptr<Process> process_;
  Report report_;
  ModelPreset preset_;
  std::string failure_;  // Of a managed service's task.
  std::optional<controller::Task> task_;
  std::uint64_t looks_ = 0;  // What belongs to an earlier count has been cancelled.
  std::uint64_t tasks_ = 0;
  int run_to_follow_ = 0;
  int run_at_start_ = 0;  // Of the service, when the task began.
  std::size_t writes_at_start_ = 0;
  bool saving_ = false;
  std::uint64_t saves_ = 0;
  std::optional<controller::SavedData> saved_;
  bool demote_failed_ = false;
  int run_seen_ = 0;  // The preset can kill only a server that a guard has looked at.
};

}  // namespace tanist::simulation
