#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/invoking_user.h"
#include "config/load.h"
#include "controller/api/status_client.h"

namespace tanist::cli {

int run_fence(const std::string& config_file, const std::string& node) {
  const auto [server, problems] = config::load_status(config_file, config::Token::read);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  const controller::OperatorReply outcome =
      controller::post_request(*server, controller::VouchRequest{.node = node, .by = invoking_user()});
  if (!outcome.done) {
    fmt::print(stderr, "tanist: not confirmed: {}\n", log::one_line(outcome.reason));
    return kExitFailed;
  }
  fmt::print("Node {} now counts as fenced. {}\n", log::one_line(node), log::one_line(outcome.reason));
  return kExitOk;
}

}  // namespace tanist::cli
