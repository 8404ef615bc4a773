#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/invoking_user.h"
#include "config/load.h"
#include "controller/api/status_client.h"
#include "support/secrets.h"

namespace tanist::cli {
namespace {

bool give_order(const config::Status& server, controller::MaintenanceRequest order) {
  order.id = to_hex(random_bytes(8));
  order.by = invoking_user();
  const controller::OperatorReply outcome = controller::post_request(server, order);
  fmt::print(outcome.done ? stdout : stderr, "{}{}\n",
             outcome.done ? "" : "tanist: ", log::one_line(outcome.reason));
  std::fflush(stdout);
  return outcome.done;
}

// A standby's limits may never be below its primary's. So the standbys go first, and any of them that can
// lower a limit only after the primary has goes after it, or again.
bool restart_all(const config::Status& server) {
  const controller::Status before = controller::fetch_cluster(server).status;
  if (!before.active) throw std::runtime_error("nothing was restarted, because no node is active");
  for (const controller::NodeStatus& node : before.nodes) {
    if (node.node != before.active && !give_order(server, {.node = node.node, .before_primary = true}))
      return false;
  }
  if (!give_order(server, {.node = *before.active})) return false;
  const controller::Status after = controller::fetch_cluster(server).status;
  for (const controller::NodeStatus& node : after.nodes) {
    const bool pending = node.node != before.active && node.server && !node.server->pending_restart.empty();
    if (pending && !give_order(server, {.node = node.node})) return false;
  }
  return true;
}

}  // namespace

int run_restart(const std::string& config_file, const std::optional<std::string>& node) {
  const auto [server, problems] = config::load_status(config_file, config::Token::read);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  return (node ? give_order(*server, {.node = *node}) : restart_all(*server)) ? kExitOk : kExitFailed;
}

int run_reinit(const std::string& config_file, const std::string& node, bool confirmed) {
  const auto [server, problems] = config::load_status(config_file, config::Token::read);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  if (!confirmed)
    throw std::runtime_error(fmt::format("this deletes the data of {}; add --yes if that is meant", node));
  return give_order(*server, {.node = node, .reinit = true}) ? kExitOk : kExitFailed;
}

}  // namespace tanist::cli
