#include "controller/failover/phases/write_hold.h"

#include <algorithm>

namespace tanist::controller {
namespace {

constexpr Duration kShortestSilence = 450ms;
constexpr Duration kShortestCallInterval = 100ms;

}  // namespace

void WriteHold::advance(Context& context, const Tenure& tenure) {
  if (!context.traits().holds_writes) return;
  if (const auto finished = order_.take()) {
    in_force_ = finished->ok;
    if (!finished->ok) retry_.failed(context.turn.now());
  }
  const bool cut_off = is_cut_off(context, tenure.lease());
  if (cut_off != holding_) {
    holding_ = cut_off;
    retry_.reset();
    if (cut_off) {
      before_ = context.reason;
      context.explain({Why::holding_writes});
    } else {
      context.turn.announce({Why::writes_resumed});
      if (context.reason.why == Why::holding_writes) context.reason = before_;
    }
  } else if (in_force_ || order_ || !retry_.over(context.turn)) {
    return;
  }
  order_ = context.turn.run(
      RunAction{.action = holding_ ? Action::hold : Action::resume, .epoch = tenure.term().epoch()});
}

// Renewals alone are too far apart to tell in time, so the standbys are called between them.
bool WriteHold::is_cut_off(Context& context, const Lease& lease) {
  const Duration silence = std::max(kShortestSilence, lease.renewal_interval() * 9 / 8);
  const Duration call_after = silence * 5 / 9;
  std::vector<const MemberRecord*> standbys = context.others();
  std::erase_if(standbys, [](const MemberRecord* other) { return !other->following; });
  for (const MemberRecord* standby : standbys) {
    const auto* result = context.probes.latest(standby->identity.address, standby->run());
    if (result == nullptr || result->sighting.reach != Reach::identified) continue;
    if (result->asked_at <= standby_heard_at_) continue;
    standby_heard_at_ = result->asked_at;
    round_trip_ = result->answered_at - result->asked_at;
  }
  const Instant heard_at = std::max(lease.renewed_at(), standby_heard_at_);
  if (standbys.empty() || !context.turn.reached(heard_at + call_after)) return false;
  for (const MemberRecord* standby : standbys)
    context.probes.watch(context.turn, standby->identity.address, standby->run(), kShortestCallInterval);
  // A slow link is no lost one.
  return context.turn.reached(heard_at + std::max(silence, call_after + 2 * round_trip_));
}

}  // namespace tanist::controller
