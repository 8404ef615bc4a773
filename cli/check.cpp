#include <fmt/core.h>

#include "cli/commands.h"
#include "config/load.h"
#include "config/summary.h"
#include "controller/sidecar/catalog.h"
#include "support/overloaded.h"

namespace tanist::cli {

int run_check(const std::string& config_file, bool print) {
  const auto [settings, problems] = config::load_either(config_file, controller::catalog());
  fmt::print(stderr, "{}", problems);
  if (!settings) return kExitInvalid;
  fmt::print("Valid for `tanist {}`.\n",
             std::holds_alternative<config::Settings>(*settings) ? "run" : "serve");
  if (print)
    fmt::print(
        "{}",
        std::visit(Overloaded{[](const config::Settings& sidecar) {
                                return config::summary(sidecar, controller::catalog());
                              },
                              [](const config::MemberSettings& member) { return config::summary(member); }},
                   *settings));
  return kExitOk;
}

}  // namespace tanist::cli
