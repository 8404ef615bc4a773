#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <xxhash.h>

#include "support/random.h"
#include "support/time.h"

namespace tanist::simulation {

// Ends a run: the product broke a promise.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw Violation(fmt::format(otherwise, std::forward<Args>(args)...));
}

using Action = std::function<void()>;

// The one clock and the one source of chance. Steps run in order of time, then of scheduling, so a
// seed always gives the same run.
class Scheduler {
 public:
  explicit Scheduler(std::uint64_t seed) : random_(seed) {}

  [[nodiscard]] Instant now() const { return now_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }

  void after(Duration delay, Action action);
  void run_for(Duration duration);
  // Asks after every step. False if `limit` passed first.
  bool run_until(const std::function<bool()>& done, Duration limit);

  void record(std::string_view actor, std::string_view event);
  [[nodiscard]] const std::string& timeline() const { return timeline_; }
  // Something that is worth knowing the frequency of over many seeds.
  void tally(const std::string& what) { ++tallies_[what]; }
  [[nodiscard]] const std::map<std::string, std::uint64_t>& tallies() const { return tallies_; }
  // Also prints each line as it is recorded, so that it survives an abort.
  void echo_timeline() { echo_ = true; }
  // Two builds that give a seed the same digest have done the same things at the same times.
  void digest(std::string_view effect) {
    digest_ = XXH3_64bits_withSeed(effect.data(), effect.size(), digest_ + now_.time_since_epoch().count());
  }
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

 private:
  struct Step {
    Instant at;
    std::uint64_t order = 0;
    Action action;
  };

  static constexpr Instant kStart{1h};

  Random random_;
  Instant now_ = kStart;
  std::vector<Step> heap_;
  std::uint64_t scheduled_ = 0;
  std::uint64_t steps_ = 0;
  std::string timeline_;
  std::map<std::string, std::uint64_t> tallies_;
  std::uint64_t digest_ = 0;
  bool echo_ = false;
};

using HostId = int;

// One run of a program on a host. Whatever is meant for it waits while it is paused, and is dropped
// once it has ended, so its actions may safely point into the program's objects.
class Process : public std::enable_shared_from_this<Process> {
 public:
  Process(Scheduler& scheduler, HostId host) : scheduler_(scheduler), host_(host) {}

  [[nodiscard]] HostId host() const { return host_; }
  [[nodiscard]] bool alive() const { return alive_; }

  void run(Action action);
  void after(Duration delay, Action action);
  // No effect on one that is paused already.
  void pause_for(Duration duration);
  // Network::end() also closes its sockets.
  void end();

 private:
  Scheduler& scheduler_;
  HostId host_;
  bool alive_ = true;
  bool paused_ = false;
  std::deque<Action> held_;
};

}  // namespace tanist::simulation
