#include "tests/simulation/cluster/model_pledges.h"

#include <sstream>
#include <utility>

namespace tanist::simulation {
namespace {

constexpr int kPledgePort = 8019;

std::string pledge_line(const controller::PledgeRequest& request) {
  return fmt::format("{} {} {} {} {} {} {}\n", request.node, request.address.host, request.address.port,
                     request.installation_id, request.active, request.claim_id,
                     static_cast<std::int64_t>(request.epoch));
}

controller::PledgeRequest read_pledge_line(const std::string& line) {
  controller::PledgeRequest request;
  std::int64_t epoch = 0;
  std::istringstream(line) >> request.node >> request.address.host >> request.address.port >>
      request.installation_id >> request.active >> request.claim_id >> epoch;
  request.epoch = controller::Epoch{epoch};
  return request;
}

}  // namespace

ModelPledges::ModelPledges(Machine& machine, std::shared_ptr<Process> process, Feed feed)
    : machine_(machine), process_(std::move(process)), feed_(std::move(feed)) {
  machine_.network.listen(process_, kPledgePort, [this](Socket socket) {
    const auto received = [this, socket, line = std::make_shared<std::string>()](std::string_view bytes) {
      *line += bytes;
      if (line->ends_with('\n'))
        feed_(controller::PledgeAsked{static_cast<std::uint64_t>(socket), read_pledge_line(*line)});
    };
    return SocketEvents{.received = received, .closed = [] {}};
  });
}

void ModelPledges::answer(const controller::AnswerPledge& answer) {
  const Socket socket{answer.id};
  if (!answer.answer.given) machine_.record("No pledge: " + answer.answer.cause);
  machine_.network.send(socket, answer.answer.given ? "y" : "n");
  machine_.network.close(socket);
}

void ModelPledges::ask(const controller::AskPledge& ask) {
  const auto open = std::make_shared<std::optional<Socket>>();
  const auto finish = [this, open, id = ask.id](bool given, const char* cause) {
    if (!*open) return;
    machine_.network.close(*std::exchange(*open, std::nullopt));
    feed_(controller::PledgeAnswered{id, {given, cause}});
  };
  *open = machine_.network.connect(
      process_, host_of(ask.sidecar), kPledgePort,
      {.received = [finish](std::string_view bytes) { finish(bytes == "y", "it refuses"); },
       .closed = [finish] { finish(false, "it hung up"); }});
  machine_.network.send(**open, pledge_line(ask.request));
  process_->after(machine_.clock.true_span(ask.timeout), [finish] { finish(false, "it did not answer"); });
}

}  // namespace tanist::simulation
