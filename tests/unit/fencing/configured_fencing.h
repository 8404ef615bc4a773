#pragma once

#include <optional>
#include <string>

#include <fmt/core.h>

#include "config/text.h"
#include "controller/fencing/fencer_checks.h"
#include "controller/fencing/fencer_runner.h"
#include "controller/sidecar/catalog.h"
#include "tests/unit/api/sockets.h"
#include "tests/unit/config/config_folder.h"

namespace tanist::controller {

// Runs a fencer that is written as in a config file.
class ConfiguredFencing : public config::ConfigFolder {
 protected:
  static std::string file_with(const std::string& fencer) {
    return "cluster: orders\nnode: {name: a, address: 127.0.0.1:6379}\nservice: {kind: redis}\n"
           "hooks: {timeout: 50s}\nfencing:\n  - " +
           fencer + "\n";
  }

  config::Settings settings_with(const std::string& fencer) {
    return accepted(config::load_sidecar(write("tanist.yaml", file_with(fencer)), controller::catalog()));
  }

  FencerFinished run(const std::string& fencer) {
    asio::io_context loop;
    std::optional<FencerFinished> result;
    const auto settings = std::make_shared<const config::Settings>(settings_with(fencer));
    FencerRunner runner(loop, *settings, [&](const FencerFinished& finished) { result = finished; });
    runner.handle(
        RunFencer{.target = target, .epoch = Epoch{12}, .fencer = {settings, &settings->fencing.at(0)}});
    EXPECT_TRUE(test::run_until(loop, [&] { return result.has_value(); }));
    return result.value_or(FencerFinished{});
  }

  void expect_fenced(const std::string& fencer) {
    const FencerFinished result = run(fencer);
    EXPECT_EQ(result.verdict, FenceVerdict::fenced) << result.detail;
  }

  void expect_failure(const std::string& cause, const std::string& fencer) {
    const FencerFinished result = run(fencer);
    EXPECT_EQ(result.verdict, FenceVerdict::failed) << fencer;
    EXPECT_THAT(result.detail, testing::HasSubstr(cause));
    EXPECT_THAT(result.detail, testing::Not(testing::HasSubstr("hunter2")));
  }

  void expect_check(Readiness state, const std::string& detail, const std::string& fencer) {
    asio::io_context loop;
    std::vector<FencerReadiness> reports;
    FencerChecks checks(loop, settings_with(fencer),
                        [&](const auto& found) { reports.push_back(found.at(0)); });
    checks.set_targets({target}, Epoch{12});
    ASSERT_TRUE(test::run_until(loop, [&] { return reports.size() == 2; }));
    EXPECT_EQ(reports[0].state, Readiness::unchecked);
    EXPECT_EQ(reports[1].state, state) << reports[1].detail;
    EXPECT_THAT(reports[1].detail, testing::HasSubstr(detail));
    EXPECT_THAT(reports[1].detail, testing::Not(testing::HasSubstr("hunter2")));
  }

  [[nodiscard]] std::string contents(const std::string& name) const {
    return config::read_file(folder + "/" + name, 1 << 20).text;
  }

  void shell(const std::string& script) const {
    ASSERT_EQ(std::system(fmt::format("cd '{}' && {}", folder, script).c_str()), 0) << script;
  }

  FenceTarget target{"b", {"127.0.0.1", 6380}};
};

}  // namespace tanist::controller
