#include "tanist/broadcast.h"

#include <algorithm>
#include <thread>

#include <asio/ip/host_name.hpp>
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "cli/blocking_session.h"
#include "cli/commands.h"
#include "cli/recipes/connecting.h"
#include "config/text.h"
#include "support/log.h"
#include "support/process.h"

namespace tanist::cli::recipes {
namespace {

using coordination::Report;

constexpr coordination::RetryPolicy kReportPolling{.first_pause = 10ms, .longest_pause = 500ms};

// As a shell and timeout(1) have them.
int exit_status_of(const ProcessResult& result) {
  using End = ProcessResult::End;
  if (result.end == End::exited) return result.code;
  if (result.end == End::signalled) return 128 + result.code;
  return result.end == End::not_started ? 127 : 124;
}

std::string reports_as_json(const std::vector<Report>& reports) {
  auto list = nlohmann::json::array();
  for (const Report& report : reports) {
    const bool finished = report.stage == Report::Stage::finished;
    list.push_back({{"node", report.node},
                    {"stage", to_text(report.stage)},
                    {"status", finished ? nlohmann::json(report.status) : nlohmann::json()},
                    {"output", report.output}});
  }
  return list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string reports_as_lines(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : reports) {
    text += fmt::format("{}\t{}", log::one_line(report.node), to_text(report.stage));
    if (report.stage == Report::Stage::finished)
      text += fmt::format("\t{}\t{}", report.status, log::one_line(config::trimmed(report.output)));
    text += "\n";
  }
  return text;
}

// Prints the reports. With a wait, it succeeds only if some node listens and all of them succeeded.
int show_reports(coordination::Broadcast& broadcast, std::int64_t number, const BroadcastRequest& request) {
  const Instant give_up_at = Clock::now() + request.wait.value_or(0s);
  const auto unsettled = [](const Report& report) { return report.stage <= Report::Stage::running; };
  const auto failed = [](const Report& report) {
    return report.stage != Report::Stage::finished || report.status != 0;
  };
  for (int polls = 1;; ++polls) {
    const std::vector<Report> reports = value_of(broadcast.reports(number).wait(),
                                                 fmt::format("read message {} of {}", number, request.path));
    if (std::ranges::any_of(reports, unsettled) && Clock::now() < give_up_at) {
      std::this_thread::sleep_for(kReportPolling.pause(polls));
      continue;
    }
    print_now(request.as_json ? reports_as_json(reports) : reports_as_lines(reports));
    if (!request.wait) return kExitOk;
    if (reports.empty()) throw std::runtime_error("no node had joined " + request.path);
    if (const auto failures = std::ranges::count_if(reports, failed); failures > 0)
      throw std::runtime_error(fmt::format("{} of {} nodes have not succeeded", failures, reports.size()));
    return kExitOk;
  }
}

}  // namespace

int run_broadcast_send(const Ensemble& ensemble, const BroadcastRequest& request) {
  const std::string message = request.message ? *request.message : read_payload("");
  coordination::Session session(session_options(ensemble));
  await_connection(session, ensemble);
  coordination::Broadcast broadcast(session, request.path);
  const std::int64_t number = value_of(broadcast.send(message).wait(), "send to " + request.path);
  print_now(fmt::format("{}\n", number));
  return request.wait ? show_reports(broadcast, number, request) : kExitOk;
}

int run_broadcast_results(const Ensemble& ensemble, const BroadcastRequest& request) {
  coordination::Session session(session_options(ensemble));
  await_connection(session, ensemble);
  coordination::Broadcast broadcast(session, request.path);
  return show_reports(broadcast, request.number, request);
}

int run_broadcast_listen(const Ensemble& ensemble, const BroadcastRequest& request) {
  using Finish = coordination::BroadcastListener::Finish;
  const std::string node = request.node.empty() ? asio::ip::host_name() : request.node;
  Daemon daemon(ensemble);
  std::optional<Process> handler;
  const auto handle = [&](const coordination::Message& message, const Finish& finish) {
    const ProcessOptions options{
        .environment = {{"TANIST_MESSAGE_NUMBER", std::to_string(message.number)}, {"TANIST_NODE", node}},
        .input = message.data,
        .timeout = request.timeout};
    handler.emplace(daemon.loop(), Command{request.argv}, options,
                    [finish, number = message.number](const ProcessResult& result) {
                      log::info("The handler of message {} {}.", number, result.clause);
                      const bool ran = result.end != ProcessResult::End::not_started;
                      finish(exit_status_of(result), ran ? result.output + result.errors : result.clause);
                    });
  };
  coordination::BroadcastListener listener(
      daemon.session(), request.path, node, [&](const coordination::Message& message, const Finish& finish) {
        daemon.post([&handle, message, finish] { handle(message, finish); });
      });
  daemon.require(listener.ready(), "listen to " + request.path,
                 [&] { log::info("Listening to {} as {}.", request.path, node); });
  daemon.run();

  // A handler under way may finish, unless a second signal comes.
  daemon.require(listener.stop(std::chrono::ceil<coordination::Timeout>(request.timeout + kEnsembleTimeout)),
                 "record the last result", [&] { daemon.loop().stop(); });
  daemon.run();
  return kExitOk;
}

}  // namespace tanist::cli::recipes
