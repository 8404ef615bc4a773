#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/model/observation.h"
#include "support/endpoint.h"
#include "support/time.h"

// A sidecar's calls to a service at some node.address, made as a client or a replica would make them.
namespace tanist::controller {

// Answered by one ServiceAnswered, within the timeout.
struct CallService {
  std::uint64_t id = 0;
  Endpoint address;
  Duration timeout{};
  // Also demotes the server if it is active and has this fingerprint. An empty one matches any.
  std::optional<std::string> demote;
};

enum class Reach {
  unreachable,  // No connection, or nothing there that a client or a replica could use.
  anonymous,    // It takes connections, and does not say who it is: it is busy, refuses us, or has no preset.
  identified,
};

// The middle three are as in Observation, and empty unless it is identified. `role` is read after a demotion.
struct Sighting {
  Reach reach{};
  std::string instance;
  std::string fingerprint;
  ServiceRole role{};
  bool demoted = false;        // This call changed its role.
  std::string detail;          // Why it is not identified, or not demoted, as a clause.
  bool login_refused = false;  // It is anonymous for a wrong password, so no standby could follow it.
};

struct ServiceAnswered {
  std::uint64_t id = 0;
  Sighting sighting;
};

}  // namespace tanist::controller
