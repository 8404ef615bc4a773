#include "controller/failover/phases/write_hold.h"

#include <algorithm>

namespace tanist::controller {
namespace {

constexpr Duration kShortestSilence = 450ms;
constexpr Duration kShortestCallInterval = 100ms;

}  // namespace

void WriteHold::advance(const LockHolder& lock_holder) {
  if (!facts_.capabilities().holds_writes) return;
  if (const auto finished = order_.take()) {
    in_force_ = finished->ok;
    if (!finished->ok) retry_.failed(step_.now());
  }
  const bool cut_off = is_cut_off(lock_holder.lease());
  if (cut_off != holding_) {
    holding_ = cut_off;
    retry_.reset();
    if (cut_off) {
      before_ = reporter_.reason();
      reporter_.explain({Why::holding_writes});
    } else {
      step_.announce({Why::writes_resumed});
      if (reporter_.reason().why == Why::holding_writes) reporter_.set_reason(before_);
    }
  } else if (in_force_ || order_ || !retry_.over_or_wake(step_)) {
    return;
  }
  order_ = step_.run(
      RunAction{.action = holding_ ? Action::hold : Action::resume, .epoch = lock_holder.state().epoch()});
}

// Renewals alone are too far apart to tell in time, so the standbys are called between them.
bool WriteHold::is_cut_off(const Lease& lease) {
  const Duration silence = std::max(kShortestSilence, lease.renewal_interval() * 9 / 8);
  const Duration call_after = silence * 5 / 9;
  std::vector<const NodeRecord*> standbys = facts_.others();
  std::erase_if(standbys, [](const NodeRecord* other) { return !other->following; });
  for (const NodeRecord* standby : standbys) {
    const auto* result = probes_.latest(standby->identity.address, standby->run());
    if (result == nullptr || result->sighting.reach != Reach::identified) continue;
    if (result->asked_at <= standby_heard_at_) continue;
    standby_heard_at_ = result->asked_at;
    round_trip_ = result->answered_at - result->asked_at;
  }
  const Instant heard_at = std::max(lease.renewed_at(), standby_heard_at_);
  if (standbys.empty() || !step_.due_or_wake_at(heard_at + call_after)) return false;
  for (const NodeRecord* standby : standbys)
    probes_.watch(step_, standby->identity.address, standby->run(), kShortestCallInterval);
  // A slow link is no lost one.
  return step_.due_or_wake_at(heard_at + std::max(silence, call_after + 2 * round_trip_));
}

}  // namespace tanist::controller
