#pragma once

#include <map>
#include <optional>
#include <string>

#include "controller/failover/step/step.h"

namespace tanist::controller {

inline constexpr Duration kCallTimeout = 1s;

// What this node has lately found at each node.address. The parts that need to know share its calls.
class AddressProbes {
 public:
  struct Result {
    Sighting sighting;
    Instant asked_at;
    Instant answered_at;
  };

  // Takes the answers, and forgets the addresses that nobody watches any more. Call it first on each step.
  void collect(Step& step);
  // Asks again once the last call is `interval` old. A result is dropped when `instance`, the run of the
  // server that should be there, changes. Null while there is none.
  const Result* watch(Step& step, const Endpoint& address, const std::string& instance, Duration interval);
  [[nodiscard]] const Result* latest(const Endpoint& address, const std::string& instance) const;

 private:
  struct Probe {
    Pending<Sighting> call;
    Instant asked_at = Instant::min();
    Instant wanted_at;
    std::optional<Result> result;
  };

  std::map<std::tuple<std::string, std::uint16_t, std::string>, Probe> probes_;
};

}  // namespace tanist::controller
