#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/invoking_user.h"
#include "config/load.h"
#include "controller/api/status_client.h"

namespace tanist::cli {

int run_pause(const std::string& config_file, bool pause) {
  const auto [server, problems] = config::load_status(config_file, config::Token::read);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  const controller::OperatorReply outcome =
      controller::post_request(*server, controller::PauseRequest{pause, invoking_user()});
  if (!outcome.done) {
    fmt::print(stderr, "tanist: not {}: {}\n", pause ? "paused" : "resumed", log::one_line(outcome.reason));
    return kExitFailed;
  }
  fmt::print("{}\n", log::one_line(outcome.reason));
  return kExitOk;
}

}  // namespace tanist::cli
