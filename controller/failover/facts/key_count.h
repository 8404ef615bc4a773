#pragma once

#include <optional>
#include <string>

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
    suspect_since_ = suspect ? suspect_since_.value_or(state_seen_at) : std::optional<Instant>();
    falls_short_ =
        suspect && (falls_short_ || (state.serving && state_seen_at >= *suspect_since_ + max_delay));
  }

  [[nodiscard]] bool falls_short() const { return falls_short_; }

 private:
  // A few keys that come and go prove nothing.
  static constexpr std::int64_t kFewestKeys = 16;

  std::optional<Instant> suspect_since_;
  bool falls_short_ = false;
};

}  // namespace tanist::controller
