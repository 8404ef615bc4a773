#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "controller/model/observation.h"
#include "controller/model/reason.h"
#include "support/time.h"

namespace tanist::controller {

// What this node would do if the active were lost now, by the rules of a real election.
struct FailoverForecast {
  std::optional<Reason> obstacle;       // Why it would not go for the lock.
  std::optional<Reason> weakness;       // Why it would, and yet is not to be relied on.
  std::vector<std::string> succession;  // All but the active, in the order in which they would.
  std::vector<std::string> absent;      // On the list of known nodes, with no session.
  std::vector<std::string> writers;     // Not active, yet may take writes, which blocks every promotion.
  std::size_t recent_failovers = 0;     // Those that count against the rate limit.
  Duration own_lease{};
  Duration active_lease{};
  Duration active_overrun{};
  Duration slowest_look{};  // Of any node's hooks.
  Duration own_look{};
  bool synchronous = false;    // A successor is proved to hold every acknowledged write.
  std::string address_fault;   // Why node.address does not lead to the service, as a clause.
  bool login_refused = false;  // It leads there, and the fault is one of a password.
  Observation service;
};

}  // namespace tanist::controller
