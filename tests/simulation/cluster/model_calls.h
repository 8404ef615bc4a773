#pragma once

#include <functional>
#include <memory>

#include "controller/model/service_calls.h"
#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// A sidecar's call to the model service of some node. It is answered once, unless `caller` ends first.
void call_service(Machine& machine, const std::shared_ptr<Process>& caller,
                  const controller::CallService& call,
                  const std::function<void(const controller::ServiceAnswered&)>& answer);

}  // namespace tanist::simulation
