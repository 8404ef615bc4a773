#include "tests/simulation/cluster/model_fencers.h"

#include <utility>

namespace tanist::simulation {

using controller::FenceVerdict;

ModelFencers::ModelFencers(Machine& machine, std::shared_ptr<Process> process, Feed feed)
    : machine_(machine), process_(std::move(process)), feed_(std::move(feed)) {
  machine_.network.listen(process_, machine_.settings->status.listen.port, [this](Socket socket) {
    const controller::PeerAsked question{static_cast<std::uint64_t>(socket)};
    return SocketEvents{.received = [this, question](std::string_view) { feed_(question); }, .closed = [] {}};
  });
}

void ModelFencers::answer(const controller::AnswerPeer& answer) {
  const Socket socket{answer.id};
  machine_.network.send(socket, std::string(1, static_cast<char>(answer.verdict)));
  machine_.network.close(socket);
}

void ModelFencers::run(const controller::RunFencer& run) {
  const config::Fencer& fencer = *run.fencer;
  const HostId victim = host_of(run.target.address);
  const std::uint64_t id = run.id;
  running_[id];
  process_->after(machine_.clock.true_span(fencer.timeout),
                  [this, id] { finish(id, FenceVerdict::failed, "the fencer timed out"); });
  if (fencer.method.is<config::PeerFencer>()) return call(id, run.target.status, victim);

  const Mischief mischief = machine_.ailments.command_fencer;
  if (mischief == Mischief::hang) return;
  const Duration delay =
      machine_.scheduler.random().between(1ms, mischief == Mischief::late ? fencer.timeout : 20ms);
  process_->after(delay, [this, id, victim, mischief] {
    if (mischief == Mischief::fail) return finish(id, FenceVerdict::failed, "the command failed");
    if (running_.contains(id)) call(id, endpoint_at(kPowerSwitchHost, kPowerSwitchPort), victim);
  });
}

void ModelFencers::call(std::uint64_t id, const Endpoint& callee, HostId victim) {
  const char* who = host_of(callee) == kPowerSwitchHost ? "the power switch" : "its sidecar";
  SocketEvents events{
      .received =
          [this, id, who](std::string_view bytes) {
            const auto verdict = static_cast<FenceVerdict>(bytes.front());
            finish(id, verdict,
                   fmt::format("{} says {}", who, verdict == FenceVerdict::fenced ? "yes" : "no"));
          },
      .closed = [this, id, who] { finish(id, FenceVerdict::failed, fmt::format("{} hung up", who)); }};
  const Socket socket = machine_.network.connect(process_, host_of(callee), callee.port, std::move(events));
  machine_.network.send(socket, std::string(1, static_cast<char>(victim)));
  running_[id] = socket;
}

void ModelFencers::cancel(std::uint64_t id) {
  const auto entry = running_.extract(id);
  if (entry && entry.mapped()) machine_.network.close(*entry.mapped());
}

void ModelFencers::finish(std::uint64_t id, FenceVerdict verdict, std::string detail) {
  if (!running_.contains(id)) return;
  cancel(id);
  feed_(controller::FencerFinished{id, verdict, std::move(detail)});
}

void start_power_switch(Scheduler& scheduler, Network& network, std::function<void(HostId)> turn_off) {
  const auto acceptor = [&network, turn_off = std::move(turn_off)](Socket socket) {
    const auto received = [&network, turn_off, socket](std::string_view bytes) {
      turn_off(bytes.front());
      network.send(socket, std::string(1, static_cast<char>(FenceVerdict::fenced)));
      network.close(socket);
    };
    return SocketEvents{.received = received, .closed = [] {}};
  };
  network.listen(std::make_shared<Process>(scheduler, kPowerSwitchHost), kPowerSwitchPort, acceptor);
}

}  // namespace tanist::simulation
