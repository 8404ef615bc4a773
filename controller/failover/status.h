#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/history_entry.h"
#include "controller/failover/role.h"
#include "controller/services/observation.h"
#include "healthcheck/state.h"
#include "support/endpoint.h"
#include "support/time.h"

namespace tanist::controller {

// One sidecar, as it describes itself to the others.
struct NodeStatus {
  std::string node;
  Endpoint address;
  Endpoint status;
  Role role{};
  healthcheck::State health{};
  int priority = 0;
  bool following = false;
  std::optional<std::int64_t> position;
  std::optional<std::int64_t> lag;
};

// What a sidecar knows at one moment. It is copied to the threads that serve HTTP.
struct Status {
  std::string cluster;
  NodeStatus self;
  std::string reason;  // One sentence on why the node is in this role, or what blocks it.
  Epoch epoch{};
  std::optional<std::string> active;
  bool connected = false;  // To the ensemble. Without that, `nodes` may be out of date.
  std::vector<NodeStatus> nodes;
  bool paused = false;
  std::shared_ptr<const std::vector<HistoryEntry>> history;  // Null until it has been read.
  std::string reason_code;
  std::optional<std::string> awaited;  // The node whose return would end a wait for data.

  // The routes judge by the clock at the time of the request, so a stalled loop cannot keep them at 200.
  Instant active_until{};
  Instant standby_until{};
};

struct HandoverRequest {
  std::optional<std::string> to;
  bool allow_data_loss = false;
};

struct HandoverOutcome {
  bool done = false;
  std::string active;  // Who serves now, when done.
  std::string reason;
};

}  // namespace tanist::controller
