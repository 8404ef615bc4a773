#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Carries an operator's requests to the cluster, and tells how they ended. They travel in znodes, so
// any node can take them and no sidecar needs a right to command another.
class HandoverRequests {
 public:
  void add(Facts& facts, const HandoverAsked& asked);
  void add(Facts& facts, const VouchAsked& asked);
  void advance(Facts& facts);

 private:
  struct Posted {
    std::uint64_t id = 0;
    HandoverRecord record;
    std::string from;
    Instant deadline;
    Pending<wire::Reply> creation;
  };

  struct Vouch {
    std::uint64_t id = 0;
    Pending<wire::Reply> write;
  };

  std::optional<OperatorReply> outcome_of_request(Facts& facts);
  void withdraw_finished_request(Facts& facts);

  std::optional<Posted> request_;
  std::optional<Vouch> vouch_;
  Pending<wire::Reply> withdrawal_;
  BackOff withdrawal_retry_;
};

}  // namespace tanist::controller
