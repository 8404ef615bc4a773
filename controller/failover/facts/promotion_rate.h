#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <utility>

#include "controller/model/records.h"

namespace tanist::controller {

// Counts the promotions of the last minute, those of the same node again too.
class PromotionRate {
 public:
  // Call it on each turn.
  void watch(Instant now, const Term& term) {
    while (!times_.empty() && times_.front() + kWindow <= now) times_.pop_front();
    if (term.last_active.empty() || (served_ != Epoch::none && !term.serving)) return;
    const Epoch before = std::exchange(served_, term.epoch());
    if (before != Epoch::none && before != served_) times_.push_back(now);
  }

  [[nodiscard]] std::size_t recent(Instant now) const {
    return std::ranges::count_if(times_, [&](Instant at) { return now < at + kWindow; });
  }

 private:
  static constexpr Duration kWindow = 60s;

  Epoch served_{};
  std::deque<Instant> times_;
};

}  // namespace tanist::controller
