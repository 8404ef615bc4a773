#pragma once

#include <deque>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/requests/replies.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// Pauses and resumes the cluster, one request at a time. It answers once every node knows, so that the
// operator's next step cannot overtake the news.
class PauseRequests {
 public:
  PauseRequests(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  void add(std::uint64_t id, const PauseRequest& request);
  void advance();

 private:
  struct Request {
    std::uint64_t id = 0;
    PauseRequest asked;
    Instant deadline;
    ZnodeWrite write;
    bool written = false;
    bool changed = false;
  };

  std::optional<OperatorReply> outcome_of(Request& request);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::deque<Request> requests_;
  bool announced_ = false;
};

}  // namespace tanist::controller
