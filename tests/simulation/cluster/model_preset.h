#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "controller/model/task.h"
#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// What the PostgreSQL preset's tasks do to a managed model service. ModelHooks gives them their time and
// their mischief.
class ModelPreset {
 public:
  ModelPreset(Machine& machine, std::shared_ptr<Process> process, std::function<void()> on_change)
      : machine_(machine),
        service_(machine.service),
        process_(std::move(process)),
        on_change_(std::move(on_change)) {}

  // Returns why it failed, or nothing.
  std::string carry_out(const controller::Task& task);
  // Any task but a tending ends a rewind or a start that is under way.
  void on_task_started(controller::TaskKind kind);
  void complete(controller::Observation& seen) const;

 private:
  void promote(const controller::Task& task);
  std::string configure_replication(const controller::ReplicationConfig& replication);
  void shut_down();
  std::string follow(const Endpoint& address);
  void rejoin(const Endpoint& address);
  std::string discard(const Endpoint& address);
  void in_background(const char* activity, const std::function<void()>& work);
  // Null unless a primary can be reached there.
  [[nodiscard]] Machine* primary_at(const Endpoint& address) const;
  [[nodiscard]] bool is_linked_to_us(const Machine& other) const;

  Machine& machine_;
  ModelService& service_;
  std::shared_ptr<Process> process_;
  std::function<void()> on_change_;
  std::uint64_t chores_ = 0;  // What belongs to an earlier count has been cancelled.
  std::string activity_;
};

}  // namespace tanist::simulation
