#pragma once

#include <functional>
#include <memory>

#include "controller/failover/step/events.h"
#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// One sidecar's requests for pledges, both ways. A request is a line, and its answer one byte.
class ModelPledges {
 public:
  using Feed = std::function<void(const controller::Event&)>;

  ModelPledges(Machine& machine, std::shared_ptr<Process> process, Feed feed);

  void ask(const controller::AskPledge& ask);
  void answer(const controller::AnswerPledge& answer);

 private:
  Machine& machine_;
  std::shared_ptr<Process> process_;
  Feed feed_;
};

}  // namespace tanist::simulation
