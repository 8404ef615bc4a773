#pragma once

#include <functional>
#include <memory>

#include "controller/services/resources/resource_group.h"
#include "tests/simulation/cluster/model_hooks.h"

namespace tanist::simulation {

bool resource_runs(const Machine& machine, std::size_t index);
// A unit, which can be killed and tells of its death, or else an agent.
config::Resource model_resource(bool unit, std::size_t index);

// The real ResourceGroup of one guard process, around the model's hooks or around nothing.
class GuardedResources {
 public:
  GuardedResources(Machine& machine, const std::shared_ptr<Process>& process, ModelHooks& hooks,
                   const ModelHooks::Report& report);

  controller::ResourceGroup& group() { return *group_; }
  // Takes what the hooks report, and tells whether it was an answer to the group.
  bool intercept(const controller::GuardEvent& event);
  // A guard that exits has stopped its loop, though it may still wait for its last write.
  void halt() { halted_ = true; }

 private:
  class Inner;

  Inner* inner_;
  std::uint64_t alarms_ = 0;  // Only the latest one rings.
  bool halted_ = false;
  std::unique_ptr<controller::ResourceGroup> group_;
};

}  // namespace tanist::simulation
