#include "controller/failover/fence_run.h"

#include <algorithm>

#include <fmt/core.h>

#include "config/fencer_kind.h"
#include "controller/failover/lease.h"

namespace tanist::controller {
namespace {

bool is_lease(const config::Fencer& fencer) {
  return std::holds_alternative<config::LeaseFencer>(fencer.method);
}

}  // namespace

FenceRun::FenceRun(const Context& context, Breadcrumb victim, Instant renewal_seen_at)
    : settings_(context.settings), victim_(std::move(victim)) {
  // A restored breadcrumb may hide a later active, whose lease we can only take to be like ours.
  const bool lease_unknown = victim_.restored || victim_.lease == Duration::zero();
  if (lease_unknown) victim_.lease = std::max(victim_.lease, context.lease_length());
  // No pledge follows this one while the claim stands, and an earlier run's came before `renewal_seen_at`.
  lease_over_at_ =
      std::max(renewal_seen_at, context.pledge.at) + Lease::outlasting(victim_.lease + victim_.overrun);
}

std::optional<FenceOutcome> FenceRun::advance(Context& context) {
  if (const auto excused = excuse(context); excused && !outcome_.fenced) {
    cancel(context);
    outcome_ = *excused;
  }
  while (!outcome_.fenced && index_ < settings_->fencing.size()) {
    const bool finished = is_lease(settings_->fencing[index_]) ? try_lease(context) : try_fencer(context);
    if (!finished) return std::nullopt;
    if (outcome_.fenced) outcome_.fencer = config::kind_of(settings_->fencing[index_]);
    ++index_;
  }
  if (outcome_.fenced && victim_.restored && !context.turn.reached(lease_over_at_)) return std::nullopt;
  return outcome_;
}

std::optional<FenceOutcome> FenceRun::excuse(const Context& context) const {
  if (same_installation(victim_.holder, context.self.identity) && !context.service.may_be_active()) {
    return FenceOutcome{.fenced = true,
                        .detail = "it is this very node, and the service here is seen not to be active",
                        .fencer = "self"};
  }
  const std::optional<VouchRecord>& vouch = context.view.vouch.record();
  if (vouch && vouch->node == victim_.holder.node && vouch->epoch == victim_.epoch) {
    return FenceOutcome{.fenced = true,
                        .detail = fmt::format("{} vouched at {} that it is down", vouch->by, vouch->at),
                        .fencer = "operator"};
  }
  return std::nullopt;
}

const MemberRecord* FenceRun::victim_record(const Context& context) const {
  const MemberRecord* member = context.view.member(victim_.holder.node);
  return member != nullptr && same_installation(member->identity, victim_.holder) ? member : nullptr;
}

bool FenceRun::has_since_demoted(const Context& context) const {
  const MemberRecord* member = victim_record(context);
  return member != nullptr && member->demoted && member->memory &&
         member->memory->last.epoch >= victim_.epoch;
}

bool FenceRun::is_stuck(const Context& context) const {
  if (outcome_.victim_stuck) return true;
  // A victim that had lost the lock by then could not mark its breadcrumb, and says so in its own znode.
  const MemberRecord* member = victim_record(context);
  return (member != nullptr && member->stuck) || (victim_.stuck && !has_since_demoted(context));
}

bool FenceRun::is_backed_without_us(const Context& context) const {
  const auto is_us = [&](const Identity& backer) { return same_installation(backer, context.self.identity); };
  const bool stands_by = has_since_demoted(context) && victim_record(context)->role == "standby";
  return !victim_.backers.empty() && std::ranges::none_of(victim_.backers, is_us) && !stands_by;
}

bool FenceRun::try_lease(Context& context) {
  if (is_stuck(context)) {
    outcome_.victim_stuck = true;
    fail(context, "its service would not demote, so the end of its lease proves nothing");
    return true;
  }
  if (is_backed_without_us(context)) {
    fail(context, "it never knew this node, so it may still be active in failsafe mode");
    return true;
  }
  if (!context.turn.reached(lease_over_at_)) return false;
  outcome_.fenced = true;
  outcome_.detail =
      fmt::format("it has not renewed its lease for over {}", to_text(victim_.lease + victim_.overrun));
  return true;
}

bool FenceRun::try_fencer(Context& context) {
  const bool peer = std::holds_alternative<config::PeerFencer>(settings_->fencing[index_].method);
  if (peer && victim_.holder.status.port == 0) {
    fail(context, "its breadcrumb gives no address for its sidecar");
    return true;
  }
  if (!running_) {
    started_at_ = context.turn.now();
    const Epoch next{static_cast<std::int64_t>(std::max(victim_.epoch, context.history().epoch())) + 1};
    const Identity& holder = victim_.holder;
    running_ = context.turn.run(RunFencer{.index = index_,
                                          .target = {holder.node, holder.address, holder.status},
                                          .epoch = next,
                                          .fencer = {settings_, &settings_->fencing[index_]}});
  }
  if (const auto finished = running_.take()) {
    outcome_.victim_stuck |= finished->verdict == FenceVerdict::still_active;
    if (finished->verdict == FenceVerdict::fenced) {
      outcome_ = {.fenced = true, .detail = finished->detail, .victim_answered = peer};
    } else {
      fail(context, finished->detail);
    }
    return true;
  }
  // A live peer gets a moment even after its lease, since it may have something to confess.
  const auto later = settings_->fencing.begin() + static_cast<std::ptrdiff_t>(index_);
  const bool lease_will_do = std::any_of(later, settings_->fencing.end(), is_lease) && !is_stuck(context) &&
                             !is_backed_without_us(context);
  if (!peer || !lease_will_do ||
      !context.turn.reached(std::max(lease_over_at_, started_at_ + victim_.lease / 20))) {
    return false;
  }
  cancel(context);
  fail(context, "its sidecar did not answer");
  return true;
}

void FenceRun::fail(Context& context, const std::string& cause) {
  context.turn.announce({Why::fencer_failed, victim_.holder.node, cause});
  outcome_.detail += (outcome_.detail.empty() ? "" : "; ") + cause;
}

}  // namespace tanist::controller
