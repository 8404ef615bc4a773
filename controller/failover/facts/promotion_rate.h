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
  // Call it on each step.
  void watch(Instant now, const ClusterState& state) {
    while (!times_.empty() && times_.front() + kWindow <= now) times_.pop_front();
    if (state.last_active.empty() || (served_ != Epoch::none && !state.serving)) return;
    const Epoch before = std::exchange(served_, state.epoch());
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
