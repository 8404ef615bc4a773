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
class PeerDesk {
 public:
  void add(const Context& context, const PeerAsked& question);
  // `tenure` is null unless this node holds the lock or has a claim under way.
  void advance(Context& context, Tenure* tenure);

 private:
  struct Question {
    std::uint64_t id = 0;
    Instant deadline;
    std::string tenure;
    std::uint64_t ticket = 0;
    Pending<ActionFinished> look;
    bool looked = false;
  };

  static std::optional<AnswerPeer> answer(Context& context, Tenure* tenure, Question& question);

  std::vector<Question> questions_;
};

}  // namespace tanist::controller
