#pragma once

#include <optional>
#include <string>
#include <variant>

// What an operator can ask of a sidecar, and the answer. `by` names the operator, for the record.
namespace tanist::controller {

struct HandoverRequest {
  std::optional<std::string> to;
  bool allow_data_loss = false;
};

// The operator's word that a node is down.
struct VouchRequest {
  std::string node;
  std::string by;
  std::string at;
};

struct PauseRequest {
  bool pause = true;  // Otherwise it resumes the cluster.
  std::string by;
};

// A restart of one node's server, or a new clone.
struct MaintenanceRequest {
  std::string id;  // The caller's own. A repeat waits for the same order, and gives no new one.
  std::string node;
  bool reinit = false;
  bool before_primary = false;  // As in MaintenanceRecord.
  std::string by;
};

using OperatorRequest = std::variant<HandoverRequest, VouchRequest, PauseRequest, MaintenanceRequest>;

struct OperatorReply {
  bool done = false;
  std::string active;  // Who serves now, when done.
  std::string reason;
  bool pending = false;  // It goes on, so ask again.
};

}  // namespace tanist::controller
