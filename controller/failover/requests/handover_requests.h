#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/requests/replies.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// `tanist failover`. The request travels in the handover znode, so any node can take it, and no sidecar needs
// a right to command another. The active acts on it in phases/handover.
class HandoverRequests {
 public:
  HandoverRequests(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  void add(std::uint64_t id, const HandoverRequest& request);
  void advance();

 private:
  struct Posted {
    std::uint64_t id = 0;
    HandoverRecord record;
    std::string from;
    Instant deadline;
    ZnodeWrite creation;
  };

  std::optional<OperatorReply> outcome_of_request();

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::optional<Posted> posted_;
  Withdrawal withdrawal_;
};

}  // namespace tanist::controller
