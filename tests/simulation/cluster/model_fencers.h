#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "controller/failover/step/events.h"
#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// One sidecar's fencers. `peer` calls the victim's sidecar, and `command` has the power switch turn
// its host off. A question and its answer are one byte each.
class ModelFencers {
 public:
  using Feed = std::function<void(const controller::Event&)>;

  ModelFencers(Machine& machine, std::shared_ptr<Process> process, Feed feed);

  void run(const controller::RunFencer& run);
  void cancel(std::uint64_t id);
  // Ends a question that another sidecar's peer fencer asked.
  void answer(const controller::AnswerPeer& answer);

 private:
  void call(std::uint64_t id, const Endpoint& callee, HostId victim);
  void finish(std::uint64_t id, controller::FenceVerdict verdict, std::string detail);

  Machine& machine_;
  std::shared_ptr<Process> process_;
  Feed feed_;
  std::map<std::uint64_t, std::optional<Socket>> running_;
};

// Answers the command fencer. It is never down, but it can be cut off.
void start_power_switch(Scheduler& scheduler, Network& network, std::function<void(HostId)> turn_off);

}  // namespace tanist::simulation
