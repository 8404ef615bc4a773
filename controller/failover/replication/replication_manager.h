#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/facts/facts.h"
#include "controller/failover/store/lock_holder.h"

namespace tanist::controller {

// Adds its generation and its quorum to the breadcrumb of this node's promotion.
PromotionPlan plan_promotion(const Context& context, const Term& term, Breadcrumb breadcrumb);
RunAction promotion_of(const Context& context, const Term& term);

// Tells a server that the preset runs whom to keep its log for, and whose word a commit waits for.
//
// Invariant: a standby that may be the only one to hold an acknowledged commit is in the term's quorum. So
// a standby is put on record before the server hears of it, and is taken off only after the server has
// dropped it and one that remains has caught up. Likewise, the server acknowledges alone only once the record
// says that the standbys no longer cover it.
class Steward {
 public:
  // `serving` is this node's tenure while it is the active.
  void advance(Context& context, Tenure* serving);

 private:
  using Names = std::vector<std::string>;

  void collect(Context& context, Tenure* serving);
  void watch_confirmations(Context& context, bool serving);
  // Absent when the server is to acknowledge alone.
  std::optional<Names> wanted_standbys(Context& context, const Term& term);
  bool commits_are_stuck(Context& context);
  // Fills in the active's part. False until the ensemble has what must be on record first.
  bool arrange_commits(Context& context, Tenure& tenure, Arrangement& arrangement);
  std::vector<Keep> keeps(const Context& context);

  Pending<ActionFinished> tending_;
  Epoch epoch_{};  // Of the last request, as is the next.
  Arrangement asked_;
  Instant due_at_ = Instant::min();
  BackOff retry_;
  Ticket ticket_ = 0;
  Epoch ticket_epoch_{};
  std::map<std::string, Instant> absent_since_;

  std::optional<std::int64_t> confirmed_;
  std::optional<Instant> unconfirmed_since_;  // Since then the standbys have owed a word, and said nothing.
  Pending<ActionFinished> last_look_;
  bool stuck_ = false;
  bool said_alone_ = false;
};

}  // namespace tanist::controller
