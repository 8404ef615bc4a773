#include "controller/failover/phases/failsafe.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// Each renewal carries the list.
constexpr std::size_t kMostBackers = 16;

const Identity* identity_known_for(const Facts& facts, const ClusterState& state, const std::string& name) {
  if (const NodeRecord* node = facts.view.node(name)) return &node->identity;
  if (!state.last) return nullptr;
  if (state.last->holder.node == name) return &state.last->holder;
  const auto listed = std::ranges::find(state.last->backers, name, &Identity::node);
  return listed != state.last->backers.end() ? &*listed : nullptr;
}

std::optional<std::string> objection_to_pledge(const Facts& facts, const PledgeRequest& request,
                                               bool competing) {
  const ClusterView& view = facts.view;
  if (!facts.settings->failover.failsafe) return "failover.failsafe is off there";
  if (!same_installation(
          {.node = request.node, .address = request.address, .installation_id = request.installation_id},
          facts.self.identity)) {
    return "the sidecar at its address has another name, service or state directory";
  }
  if (competing) return "it has claimed the lock";
  if (facts.cluster_state().epoch() > request.epoch) return "it knows of a later epoch";
  if (!view.settled()) return std::nullopt;
  if (view.cluster_state().claim_id != request.claim_id) return "it sees that this node has lost the lock";
  const HandoverRecord* handover = view.open_handover();
  if (handover != nullptr && handover->allow_data_loss) return "an operator has asked for a failover";
  return std::nullopt;
}

}  // namespace

std::vector<Identity> list_backers(const Facts& facts, const ClusterState& state) {
  if (!facts.settings->failover.failsafe) return {};
  std::vector<Identity> backers;
  for (const std::string& name : state.known_nodes) {
    if (name == facts.self.name()) continue;
    const Identity* identity = identity_known_for(facts, state, name);
    if (identity == nullptr || backers.size() == kMostBackers) return {};
    backers.push_back(*identity);
    backers.back().process.clear();  // A restart changes nothing.
  }
  return backers;
}

PledgeAnswer judge_pledge(const Facts& facts, const PledgeRequest& request, bool competing) {
  if (auto objection = objection_to_pledge(facts, request, competing)) return {false, *objection};
  return {true};
}

void Failsafe::advance(LockHolder& lock_holder) {
  keep_list(lock_holder);
  const Breadcrumb& own = *lock_holder.state().last;
  if (!std::ranges::equal(backers_, own.backers, {}, &Backer::identity)) {
    backers_.clear();
    for (const Identity& identity : own.backers) backers_.push_back({identity});
  }
  lock_holder.outlive_sessions(!backers_.empty());

  // While a change is in flight, a successor may go by either list.
  if (!backers_.empty() && lock_holder.breadcrumb_committed()) {
    for (Backer& backer : backers_) canvass(lock_holder, backer);
    lock_holder.prolong(std::ranges::min_element(backers_, {}, &Backer::pledged_at)->pledged_at);
  }
  const bool relying = lock_holder.lease().renewed_at() > lock_holder.confirmed_at();
  if (std::exchange(relying_, relying) == relying) return;
  reporter_.explain({.why = relying ? Why::failsafe : Why::failsafe_over, .detail = epoch_text(own.epoch)});
}

void Failsafe::keep_list(LockHolder& lock_holder) {
  Breadcrumb own = *lock_holder.state().last;
  own.backers = list_backers(facts_, lock_holder.state());
  lock_holder.writer().amend_breadcrumb(std::move(own));
}

void Failsafe::canvass(const LockHolder& lock_holder, Backer& backer) {
  const Identity& asked = backer.identity;
  if (const std::optional<PledgeAnswer> answer = backer.answer.take()) {
    if (answer->given) backer.pledged_at = backer.asked_at;
    if (!answer->given && !backer.failing) step_.announce({Why::no_pledge, asked.node, answer->cause});
    backer.failing = !answer->given;
  }
  const Duration interval = lock_holder.lease().renewal_interval();
  if (backer.answer ||
      !step_.due_or_wake_at(std::max(backer.asked_at, lock_holder.confirmed_at() + interval) + interval))
    return;
  backer.asked_at = step_.now();
  const ClusterState& state = lock_holder.state();
  backer.answer = step_.run(AskPledge{.sidecar = asked.status,
                                      .request = {asked.node, asked.address, asked.installation_id,
                                                  facts_.self.name(), state.claim_id, state.epoch()},
                                      .timeout = 2 * interval});
}

}  // namespace tanist::controller
