#pragma once

#include <optional>
#include <string>

#include "controller/model/positions.h"
#include "controller/model/records.h"

namespace tanist::controller {

// Finds a standby that was emptied by hand. Its position still says that it holds everything.
class KeyCount {
 public:
  // `state_seen_at` is when that version of the cluster state was first seen. Only the active's renewals let
  // time pass, since the count in its last one may be from just before it emptied every node.
  void compare(const ClusterState& state, Instant state_seen_at, const NodeRecord& self, Duration max_delay) {
    const NodeNote* active = state.note_on(state.last_active);
    const NodeNote* own = state.note_on(self.name());
    const bool suspect = active != nullptr && own != nullptr && own != active && !own->lagging &&
                         active->keys >= kFewestKeys && self.position && self.keys < active->keys / 2;
    if (!suspect) {
      *this = {};
      return;
    }
    if (!suspect_since_) {
      suspect_since_ = state_seen_at;
      counted_at_ = state.position;
    }
    // One that is only behind has fewer keys too.
    const bool caught_up = !counted_at_ || share_of(state, self.position) >= counted_at_->offset;
    falls_short_ |= caught_up && state.serving && state_seen_at >= *suspect_since_ + max_delay;
  }

  [[nodiscard]] bool falls_short() const { return falls_short_; }

 private:
  // A few keys that come and go prove nothing.
  static constexpr std::int64_t kFewestKeys = 16;

  std::optional<Instant> suspect_since_;
  std::optional<Position> counted_at_;  // The active's position when the suspicion began.
  bool falls_short_ = false;
};

}  // namespace tanist::controller
