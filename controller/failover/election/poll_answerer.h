#pragma once

#include <string>

#include "controller/failover/facts/facts.h"

namespace tanist::controller {

// Answers the lock holder's polls with a position that was read after the poll began.
class PollAnswerer {
 public:
  // `answered` is the field of this node's record that names the poll.
  PollAnswerer(const Facts& facts, Step& step, std::string& answered)
      : facts_(facts), step_(step), answered_(answered) {}

  void advance();
  // For the lock holder, which has looked at its own service.
  void mark_answered(const std::string& poll) { answered_ = poll; }

 private:
  const Facts& facts_;
  Step& step_;
  std::string& answered_;
  std::string poll_;
  Pending<ActionFinished> look_;
  Instant next_look_;
  int looks_ = 0;
};

}  // namespace tanist::controller
