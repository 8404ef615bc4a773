#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Carries an operator's requests to the cluster, and tells how they ended. They travel in znodes, so
// any node can take them and no sidecar needs a right to command another.
class OperatorDesk {
 public:
  void add(Context& context, const HandoverAsked& asked);
  void add(Context& context, const VouchAsked& asked);
  void advance(Context& context);

 private:
  struct Wish {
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

  std::optional<HandoverOutcome> outcome_of_wish(Context& context);
  void withdraw_finished_wish(Context& context);

  std::optional<Wish> wish_;
  std::optional<Vouch> vouch_;
  Pending<wire::Reply> withdrawal_;
  BackOff withdrawal_retry_;
};

}  // namespace tanist::controller
