#pragma once

#include <deque>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Pauses and resumes the cluster, one request at a time. It answers once every node knows, so that the
// operator's next step cannot overtake the news.
class PauseRequests {
 public:
  void add(const Facts& facts, PauseAsked asked);
  void advance(Facts& facts);

 private:
  struct Request {
    PauseAsked asked;
    Instant deadline;
    Pending<wire::Reply> write;
    bool written = false;
    bool changed = false;
  };

  static std::optional<OperatorReply> outcome_of(Facts& facts, Request& request);

  std::deque<Request> requests_;
  bool announced_ = false;
};

}  // namespace tanist::controller
