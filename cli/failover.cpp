#include <fmt/core.h>

#include "cli/commands.h"
#include "config/load.h"
#include "controller/api/status_client.h"

namespace tanist::cli {

int run_failover(const std::string& config_file, const controller::HandoverRequest& request) {
  const auto [server, problems] = config::load_status(config_file, config::Token::read);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  const controller::OperatorReply outcome = controller::post_request(*server, request);
  if (!outcome.done) {
    fmt::print(stderr, "tanist: no failover: {}\n", log::one_line(outcome.reason));
    return kExitFailed;
  }
  fmt::print("Node {} is active.\n", log::one_line(outcome.active));
  return kExitOk;
}

}  // namespace tanist::cli
