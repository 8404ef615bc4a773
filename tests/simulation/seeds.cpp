#include "tests/simulation/seeds.h"

#include <charconv>
#include <csignal>
#include <cstdio>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <unistd.h>

namespace tanist::simulation {
namespace {

struct Arguments {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  bool timeline = false;
  bool digests = false;
};

bool parse_seed(std::string_view text, std::uint64_t& seed) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
  return error == std::errc{} && end == text.end();
}

std::optional<Arguments> parse(std::vector<std::string_view> words) {
  Arguments arguments{.timeline = std::erase(words, "--timeline") > 0,
                      .digests = std::erase(words, "--digests") > 0};
  if (words.size() != 2 || words[0] != "--seeds") return std::nullopt;
  const std::size_t dash = words[1].find('-');
  const bool valid = parse_seed(words[1].substr(0, dash), arguments.first) &&
                     parse_seed(words[1].substr(dash + 1), arguments.last);
  return valid && arguments.first <= arguments.last ? std::optional(arguments) : std::nullopt;
}

// A failed assertion aborts, and must still name its seed.
std::string abort_message;

void report_abort(int /*signal*/) {
  TEMP_FAILURE_RETRY(::write(STDERR_FILENO, abort_message.data(), abort_message.size()));
}

int simulate(std::string_view program, const Arguments& arguments, Scenario scenario) {
  std::signal(SIGABRT, report_abort);
  std::uint64_t failures = 0;
  std::uint64_t steps = 0;
  std::map<std::string, std::uint64_t> seeds_with;
  for (std::uint64_t seed = arguments.first; seed <= arguments.last; ++seed) {
    abort_message = fmt::format("seed {} aborted\n", seed);
    Scheduler scheduler(seed);
    if (arguments.timeline) scheduler.echo_timeline();
    try {
      scenario(scheduler);
    } catch (const std::exception& error) {
      ++failures;
      scheduler.record("FAILED", error.what());
      fmt::print("seed {}: {}\n", seed, error.what());
      std::fflush(stdout);
    }
    if (arguments.digests) fmt::print("digest {} {:016x}\n", seed, scheduler.digest());
    steps += scheduler.steps();
    for (const auto& [what, times] : scheduler.tallies()) ++seeds_with[what];
  }
  for (const auto& [what, seeds] : seeds_with) fmt::print("in {} seeds: {}\n", seeds, what);
  fmt::print("{} seeds, {} steps, {} failed\n", arguments.last - arguments.first + 1, steps, failures);
  if (failures > 0 && !arguments.timeline) fmt::print("To replay one: {} --seeds SEED --timeline\n", program);
  return failures == 0 ? 0 : 1;
}

}  // namespace

int run_seeds(int argc, char** argv, Scenario scenario) {
  const auto arguments = parse({argv + 1, argv + argc});
  if (arguments) return simulate(argv[0], *arguments, scenario);
  fmt::print(stderr, "usage: {} --seeds FIRST[-LAST] [--timeline] [--digests]\n", argv[0]);
  return 2;
}

}  // namespace tanist::simulation
