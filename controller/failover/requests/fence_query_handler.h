#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/facts/facts.h"
#include "controller/failover/store/lock_holder.h"

namespace tanist::controller {

// Answers the peer fencer. Anybody may ask, so a question changes no role: it only makes a lock
// holder renew at once. If the asker has really claimed the lock, that fails, and the holder demotes.
class FenceQueryHandler {
 public:
  FenceQueryHandler(const Facts& facts, Step& step) : facts_(facts), step_(step) {}

  void add(const PeerAsked& question);
  // `lock_holder` is null unless this node holds the lock or has a claim under way.
  void advance(LockHolder* lock_holder);

 private:
  struct Question {
    std::uint64_t id = 0;
    Instant deadline;
    std::string claim_id;
    std::uint64_t ticket = 0;
    Pending<ActionFinished> look;
    bool looked = false;
  };

  std::optional<AnswerPeer> answer(LockHolder* lock_holder, Question& question);

  const Facts& facts_;
  Step& step_;
  std::vector<Question> questions_;
};

}  // namespace tanist::controller
