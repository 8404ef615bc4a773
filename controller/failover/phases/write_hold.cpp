#include "controller/failover/phases/write_hold.h"

#include <algorithm>

namespace tanist::controller {
namespace {

constexpr Duration kShortestSilence = 450ms;
constexpr Duration kShortestCallInterval = 100ms;

}  // namespace

void WriteHold::advance(Facts& facts, const LockHolder& lock_holder) {
  if (!facts.traits().holds_writes) return;
  if (const auto finished = order_.take()) {
    in_force_ = finished->ok;
    if (!finished->ok) retry_.failed(facts.step.now());
  }
  const bool cut_off = is_cut_off(facts, lock_holder.lease());
  if (cut_off != holding_) {
    holding_ = cut_off;
    retry_.reset();
    if (cut_off) {
      before_ = facts.reason;
      facts.explain({Why::holding_writes});
    } else {
      facts.step.announce({Why::writes_resumed});
      if (facts.reason.why == Why::holding_writes) facts.reason = before_;
    }
  } else if (in_force_ || order_ || !retry_.over(facts.step)) {
    return;
  }
  order_ = facts.step.run(
      RunAction{.action = holding_ ? Action::hold : Action::resume, .epoch = lock_holder.state().epoch()});
}

// Renewals alone are too far apart to tell in time, so the standbys are called between them.
bool WriteHold::is_cut_off(Facts& facts, const Lease& lease) {
  const Duration silence = std::max(kShortestSilence, lease.renewal_interval() * 9 / 8);
  const Duration call_after = silence * 5 / 9;
  std::vector<const NodeRecord*> standbys = facts.others();
  std::erase_if(standbys, [](const NodeRecord* other) { return !other->following; });
  for (const NodeRecord* standby : standbys) {
    const auto* result = facts.probes.latest(standby->identity.address, standby->run());
    if (result == nullptr || result->sighting.reach != Reach::identified) continue;
    if (result->asked_at <= standby_heard_at_) continue;
    standby_heard_at_ = result->asked_at;
    round_trip_ = result->answered_at - result->asked_at;
  }
  const Instant heard_at = std::max(lease.renewed_at(), standby_heard_at_);
  if (standbys.empty() || !facts.step.due_or_wake_at(heard_at + call_after)) return false;
  for (const NodeRecord* standby : standbys)
    facts.probes.watch(facts.step, standby->identity.address, standby->run(), kShortestCallInterval);
  // A slow link is no lost one.
  return facts.step.due_or_wake_at(heard_at + std::max(silence, call_after + 2 * round_trip_));
}

}  // namespace tanist::controller
