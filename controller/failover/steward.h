#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/context.h"
#include "controller/failover/tenure.h"

namespace tanist::controller {

// Adds its generation and its quorum to the breadcrumb of this node's promotion.
PromotionPlan plan_promotion(const Context& context, const Term& term, Breadcrumb breadcrumb);
RunAction promotion_of(const Term& term);

// Tells a server that the preset runs whom to keep its log for, and whose word a commit waits for.
//
// Invariant: a standby that may be the only one to hold an acknowledged commit is in the term's quorum. So
// a standby is put on record before the server hears of it, and is taken off only after the server has
// dropped it and one that remains has caught up.
class Steward {
 public:
  // `serving` is this node's tenure while it is the active.
  void advance(Context& context, Tenure* serving);

 private:
  using Names = std::vector<std::string>;

  void collect(Context& context, Tenure* serving);
  std::vector<Keep> keeps(const Context& context);

  Pending<ActionFinished> tending_;
  Epoch epoch_{};  // Of the last request, as are the next two.
  Names kept_;
  std::optional<Names> synchronous_;
  Instant due_at_ = Instant::min();
  BackOff retry_;
  Ticket ticket_ = 0;
  Epoch ticket_epoch_{};
  std::map<std::string, Instant> absent_since_;
};

}  // namespace tanist::controller
