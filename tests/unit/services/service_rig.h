#pragma once

#include <memory>
#include <optional>

#include "controller/presets/registry.h"
#include "controller/services/service.h"
#include "tests/unit/support/process_rig.h"

namespace tanist::controller {

class ServiceRig : public ProcessRig {
 protected:
  // Services last as long as the loop.
  Service& attach(const ServiceSettings& chosen) {
    return *services_.emplace_back(make_service(io, chosen, {[this] { ++changes; }, [this] { ++progress; }}));
  }

  template <typename Result>
  Result outcome_of(const std::function<void(std::function<void(Result)>)>& start) {
    const auto result = std::make_shared<std::optional<Result>>();
    start([result](Result ended) { *result = std::move(ended); });
    EXPECT_TRUE(run_until([&] { return result->has_value(); }));
    return result->value_or(Result{});
  }

  LookResult look(Service& service) {
    return outcome_of<LookResult>([&](const auto& done) { service.look(Epoch{7}, done); });
  }

  Observation observe(Service& service) { return look(service).observation; }

  TaskResult perform(Service& service, TaskKind kind, const Endpoint& active = {}) {
    return perform(service, Task{kind, Epoch{7}, "b", active});
  }

  TaskResult perform(Service& service, const Task& task) {
    return outcome_of<TaskResult>([&](const auto& done) { service.perform(task, done); });
  }

  TaskResult kill(Service& service) {
    return outcome_of<TaskResult>([&](const auto& done) { service.kill(Epoch{7}, done); });
  }

  ServiceSettings settings{.cluster = "orders", .node = "a", .hooks = {.timeout = kPatience}};
  int changes = 0;
  int progress = 0;

 private:
  std::vector<std::unique_ptr<Service>> services_;
};

}  // namespace tanist::controller
