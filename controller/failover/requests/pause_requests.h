#pragma once

#include <deque>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Pauses and resumes the cluster, one request at a time. It answers once every node knows, so that the
// operator's next step cannot overtake the news.
class PauseDesk {
 public:
  void add(const Context& context, PauseAsked asked);
  void advance(Context& context);

 private:
  struct Request {
    PauseAsked asked;
    Instant deadline;
    Pending<wire::Reply> write;
    bool written = false;
    bool changed = false;
  };

  static std::optional<HandoverOutcome> outcome_of(Context& context, Request& request);

  std::deque<Request> requests_;
  bool announced_ = false;
};

}  // namespace tanist::controller
