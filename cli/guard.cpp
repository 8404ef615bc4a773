#include <fmt/core.h>

#include "cli/commands.h"
#include "config/load.h"
#include "controller/guard/process/guard_process.h"
#include "controller/guard/process/saved_settings.h"
#include "controller/sidecar/catalog.h"

namespace tanist::cli {

int run_guard(const std::optional<std::string>& config_file) {
  if (!config_file) return controller::run_guard();
  const auto [settings, problems] = config::load_sidecar(*config_file, controller::catalog());
  // The file may have been edited since, so what the dead guard was using comes first.
  auto saved = settings ? controller::load_guard_settings(settings->node.state_dir) : std::nullopt;
  if (!saved) saved = controller::load_guard_settings(config::default_state_dir(*config_file));
  if (saved) return controller::run_guard_alone(*saved);
  if (settings) return controller::run_guard_alone(controller::guard_settings(*settings));
  fmt::print(stderr,
             "{}Without its settings the guard cannot demote, and the service may still be active. Run this "
             "again as the sidecar's user, with STATE_DIRECTORY set to its node.state_dir.\n",
             problems);
  return kExitInvalid;
}

}  // namespace tanist::cli
