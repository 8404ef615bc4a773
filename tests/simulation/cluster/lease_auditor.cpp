#include "tests/simulation/cluster/lease_auditor.h"

#include <algorithm>
#include <utility>

namespace tanist::simulation {

void LeaseAuditor::on_grant(const controller::Arm& grant) const {
  // In failsafe mode, pledges renew it too.
  require(machine_.settings->failover.failsafe || grant.ends_at <= renewed_at_ + grant.lease,
          "lease: {} counts from later than it sent its renewal", machine_.settings->node.name);
}

void LeaseAuditor::on_announcement(const controller::Reason& reason) {
  using controller::Why;
  if (reason.why == Why::claiming_free_lock || reason.why == Why::claiming_silent_lock) fenced_grant_.reset();
  if (reason.why != Why::fenced) return;
  const Machine* victim = machine_.find_machine_named(reason.subject);
  if (victim == nullptr) return;
  fenced_grant_ = victim->last_grant;
  fenced_at_ = victim->clock.now();
}

void LeaseAuditor::on_request(const wire::Request& request) {
  const auto* multi = fenced_grant_ ? std::get_if<wire::Multi>(&request) : nullptr;
  const auto* set = multi != nullptr ? std::get_if<wire::SetData>(&multi->steps.back()) : nullptr;
  if (set == nullptr) return;
  const controller::Arm grant = std::exchange(fenced_grant_, std::nullopt).value();
  const controller::ClusterState term =
      controller::decode<controller::ClusterState>(set->data.value()).value();
  if (term.epoch() != grant.epoch || !term.change || term.change->fencer != "lease") return;
  // A node that gave no pledges cannot know of them, and goes by the victim's own word that it has demoted.
  const std::vector<controller::Identity>& backers = term.last->backers;
  if (!backers.empty() &&
      std::ranges::count(backers, machine_.settings->node.name, &controller::Identity::node) == 0)
    return;
  // Clocks that are 1% fast and 1% slow differ by a shade over the 2% that the lease allows for.
  const Duration slack = (grant.lease + term.last->overrun) / 4000;
  require(fenced_at_ + slack >= grant.ends_at + term.last->overrun, "lease: {} has not waited out that of {}",
          machine_.settings->node.name, term.last->holder.node);
}

}  // namespace tanist::simulation
