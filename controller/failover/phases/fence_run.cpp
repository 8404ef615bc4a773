#include "controller/failover/phases/fence_run.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/model/lease.h"

namespace tanist::controller {
namespace {

bool is_lease(const config::Fencer& fencer) { return fencer.method.is<config::LeaseFencer>(); }

// How long a host that is alive takes to answer.
Duration moment_of(const Breadcrumb& victim) { return victim.lease / 20; }

}  // namespace

FenceRun::FenceRun(const Facts& facts, Step& step, AddressProbes& probes, Breadcrumb victim,
                   Instant renewal_seen_at)
    : facts_(facts), step_(step), probes_(probes), settings_(facts_.settings), victim_(std::move(victim)) {
  // A restored breadcrumb may hide a later active, whose lease we can only take to be like ours.
  const bool lease_unknown = victim_.restored || victim_.lease == Duration::zero();
  if (lease_unknown) victim_.lease = std::max(victim_.lease, facts_.lease_length());
  // No pledge follows this one while the claim stands, and an earlier run's came before `renewal_seen_at`.
  lease_over_at_ =
      std::max(renewal_seen_at, facts_.pledge.at) + Lease::outlasting(victim_.lease + victim_.overrun);
}

std::optional<FenceOutcome> FenceRun::advance() {
  if (const auto excused = excuse(); excused && !outcome_.fenced) {
    cancel();
    outcome_ = *excused;
  }
  if (!outcome_.fenced) call_service();
  while (!outcome_.fenced && index_ < settings_->fencing.size()) {
    const bool finished = is_lease(settings_->fencing[index_]) ? try_lease() : try_fencer();
    if (!finished) return std::nullopt;
    if (outcome_.fenced) outcome_.fencer = std::string(settings_->fencing[index_].method.kind());
    ++index_;
  }
  if (!outcome_.fenced && !try_service()) return std::nullopt;
  // There may be a later active than the victim, or another sidecar of this service, that still holds a
  // lease.
  const bool through_self =
      outcome_.fencer == "self" && !same_installation(victim_.holder, facts_.self.identity);
  if (outcome_.fenced && (victim_.restored || through_self) && !step_.due_or_wake_at(lease_over_at_))
    return std::nullopt;
  // A restored breadcrumb has no address to ask at, though the victim's sidecar may well be back.
  outcome_.victim_answered |= has_since_demoted();
  return outcome_;
}

std::optional<FenceOutcome> FenceRun::excuse() const {
  if (same_installation(victim_.holder, facts_.self.identity) && facts_.self.demoted &&
      !facts_.service.may_be_active()) {
    return FenceOutcome{.fenced = true,
                        .detail = "it is this very node, and the service here is seen not to be active",
                        .fencer = "self"};
  }
  const bool same_service =
      victim_.holder.address == facts_.self.identity.address && facts_.address.state == AddressState::proved;
  if (same_service && facts_.self.demoted) {
    return FenceOutcome{.fenced = true, .detail = "its address leads to the standby here", .fencer = "self"};
  }
  // The overrun may be minutes, and is only for a demotion that is still going on.
  if (victim_.overrun > 0s && has_since_demoted() && victim_record()->role == Role::standby &&
      !victim_.restored && step_.due_or_wake_at(lease_over_at_ - Lease::outlasting(victim_.overrun))) {
    return FenceOutcome{.fenced = true,
                        .detail = "its sidecar is back, and says that it has demoted",
                        .victim_answered = true,
                        .fencer = "peer"};
  }
  const std::optional<VouchRecord>& vouch = facts_.view.vouch.record();
  if (vouch && vouch->node == victim_.holder.node && vouch->epoch == victim_.epoch) {
    return FenceOutcome{.fenced = true,
                        .detail = fmt::format("{} vouched at {} that it is down", vouch->by, vouch->at),
                        .fencer = "operator"};
  }
  return std::nullopt;
}

const NodeRecord* FenceRun::victim_record() const {
  const NodeRecord* node = facts_.view.node(victim_.holder.node);
  return node != nullptr && same_installation(node->identity, victim_.holder) ? node : nullptr;
}

bool FenceRun::has_since_demoted() const {
  const NodeRecord* node = victim_record();
  return node != nullptr && node->demoted && node->persisted && node->persisted->last.epoch >= victim_.epoch;
}

bool FenceRun::is_stuck() const {
  if (outcome_.victim_stuck) return true;
  // A victim that had lost the lock by then could not mark its breadcrumb, and says so in its own znode.
  const NodeRecord* node = victim_record();
  return (node != nullptr && node->stuck) || (victim_.stuck && !has_since_demoted());
}

bool FenceRun::is_backed_without_us() const {
  const auto is_us = [&](const Identity& backer) { return same_installation(backer, facts_.self.identity); };
  const bool stands_by = has_since_demoted() && victim_record()->role == Role::standby;
  return !victim_.backers.empty() && std::ranges::none_of(victim_.backers, is_us) && !stands_by;
}

bool FenceRun::try_lease() {
  if (is_stuck()) {
    outcome_.victim_stuck = true;
    fail("its service would not demote, so the end of its lease proves nothing");
    return true;
  }
  if (is_backed_without_us()) {
    fail("it may still be active in failsafe mode, since it does not ask this node for a pledge");
    return true;
  }
  if (!step_.due_or_wake_at(lease_over_at_)) return false;
  if (service_call_ && !step_.due_or_wake_at(*service_called_at_ + moment_of(victim_))) return false;
  if (service_ && service_->role == ServiceRole::active && service_->fingerprint == victim_.fingerprint) {
    fail("its lease is over, but its service is still a primary: " + service_->detail);
    return true;
  }
  outcome_.fenced = true;
  outcome_.detail =
      fmt::format("it has not renewed its lease for over {}{}", to_text(victim_.lease + victim_.overrun),
                  service_ && service_->demoted ? ", and its service has been demoted from here" : "");
  return true;
}

void FenceRun::call_service() {
  if (auto answer = service_call_.take()) service_ = std::move(answer);
  const bool possible = facts_.capabilities().acts_remotely && !victim_.fingerprint.empty();
  if (service_called_at_ || !possible || has_since_demoted() || is_backed_without_us()) return;
  probes_.watch(step_, victim_.holder.address, victim_.instance, victim_.lease / 4);
  // By now a guard that lives has had its chance, and has killed the service if it had to.
  if (!step_.due_or_wake_at(lease_over_at_ - moment_of(victim_))) return;
  service_called_at_ = step_.now();
  service_call_ = step_.run(
      CallService{.address = victim_.holder.address, .timeout = kCallTimeout, .demote = victim_.fingerprint});
}

// The last resort. That the very server which was promoted is now a standby is as good as its sidecar's word.
bool FenceRun::try_service() {
  const auto is_victim = [&](const Sighting& found) {
    return found.reach == Reach::identified && found.instance == victim_.instance;
  };
  const AddressProbes::Result* probe = probes_.latest(victim_.holder.address, victim_.instance);
  if (victim_.fingerprint.empty() || probe == nullptr || !is_victim(probe->sighting)) return true;
  if (has_since_demoted() || is_backed_without_us()) return true;
  if (service_call_ || !step_.due_or_wake_at(lease_over_at_)) return false;
  if (service_ && is_victim(*service_) && service_->role == ServiceRole::standby) {
    outcome_ = {.fenced = true,
                .detail = "its lease is over, and its service is seen from here to be demoted",
                .fencer = "service"};
  }
  return true;
}

bool FenceRun::try_fencer() {
  const bool peer = settings_->fencing[index_].method.is<config::PeerFencer>();
  if (peer && victim_.holder.status.port == 0) {
    fail("its breadcrumb gives no address for its sidecar");
    return true;
  }
  // As after the loss of its state directory. A fencer that goes by name or by address would hit this host.
  const Identity& self = facts_.self.identity;
  if (victim_.holder.node == self.node && victim_.holder.address == self.address) {
    fail("it has this node's own name and address");
    return true;
  }
  if (!running_) {
    started_at_ = step_.now();
    const Epoch next = facts_.epoch_after(victim_.epoch);
    const Identity& holder = victim_.holder;
    running_ = step_.run(RunFencer{.index = index_,
                                   .target = {holder.node, holder.address, holder.status},
                                   .epoch = next,
                                   .fencer = {settings_, &settings_->fencing[index_]}});
  }
  if (const auto finished = running_.take()) {
    outcome_.victim_stuck |= finished->verdict == FenceVerdict::still_active;
    if (finished->verdict == FenceVerdict::fenced) {
      outcome_ = {.fenced = true, .detail = finished->detail, .victim_answered = peer};
    } else {
      fail(finished->detail);
    }
    return true;
  }
  // A live sidecar is given a moment even after its lease, since it may say that its demotion failed.
  const auto later = settings_->fencing.begin() + static_cast<std::ptrdiff_t>(index_);
  const bool lease_will_do =
      std::any_of(later, settings_->fencing.end(), is_lease) && !is_stuck() && !is_backed_without_us();
  if (!peer || !lease_will_do ||
      !step_.due_or_wake_at(std::max(lease_over_at_, started_at_ + moment_of(victim_)))) {
    return false;
  }
  cancel();
  fail("its sidecar did not answer");
  return true;
}

void FenceRun::fail(const std::string& cause) {
  step_.announce({Why::fencer_failed, victim_.holder.node, cause});
  outcome_.detail += (outcome_.detail.empty() ? "" : "; ") + cause;
}

}  // namespace tanist::controller
