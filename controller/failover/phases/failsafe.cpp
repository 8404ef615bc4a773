#include "controller/failover/phases/failsafe.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// Each renewal carries the list.
constexpr std::size_t kMostBackers = 16;

const Identity* identity_known_for(const Context& context, const Term& term, const std::string& name) {
  if (const MemberRecord* member = context.view.member(name)) return &member->identity;
  if (!term.last) return nullptr;
  if (term.last->holder.node == name) return &term.last->holder;
  const auto listed = std::ranges::find(term.last->backers, name, &Identity::node);
  return listed != term.last->backers.end() ? &*listed : nullptr;
}

std::optional<std::string> objection_to_pledge(const Context& context, const PledgeRequest& request,
                                               bool competing) {
  const ClusterView& view = context.view;
  if (!context.settings->failover.failsafe) return "failover.failsafe is off there";
  if (!same_installation({.node = request.node, .address = request.address, .home = request.home},
                         context.self.identity)) {
    return "the sidecar at its address has another name, service or state directory";
  }
  if (competing) return "it has claimed the lock";
  if (context.history().epoch() > request.epoch) return "it knows of a later epoch";
  if (!view.settled()) return std::nullopt;
  if (view.history().tenure != request.tenure) return "it sees that this node has lost the lock";
  const HandoverRecord* wish = view.open_handover();
  if (wish != nullptr && wish->allow_data_loss) return "an operator has asked for a failover";
  return std::nullopt;
}

}  // namespace

std::vector<Identity> list_backers(const Context& context, const Term& term) {
  if (!context.settings->failover.failsafe) return {};
  std::vector<Identity> backers;
  for (const std::string& name : term.roster) {
    if (name == context.self.name()) continue;
    const Identity* identity = identity_known_for(context, term, name);
    if (identity == nullptr || backers.size() == kMostBackers) return {};
    backers.push_back(*identity);
    backers.back().process.clear();  // A restart changes nothing.
  }
  return backers;
}

PledgeAnswer give_pledge(Context& context, const PledgeRequest& request, bool competing) {
  if (auto objection = objection_to_pledge(context, request, competing)) return {false, *objection};
  context.pledge = {request.active, request.epoch, context.turn.now()};
  return {true};
}

void Failsafe::advance(Context& context, Tenure& tenure) {
  keep_list(context, tenure);
  const Breadcrumb& own = *tenure.term().last;
  if (!std::ranges::equal(backers_, own.backers, {}, &Backer::identity)) {
    backers_.clear();
    for (const Identity& identity : own.backers) backers_.push_back({identity});
  }
  tenure.outlive_sessions(!backers_.empty());

  // While a change is in flight, a successor may go by either list.
  if (!backers_.empty() && tenure.breadcrumb_committed()) {
    for (Backer& backer : backers_) canvass(context, tenure, backer);
    tenure.prolong(std::ranges::min_element(backers_, {}, &Backer::pledged_at)->pledged_at);
  }
  const bool relying = tenure.lease().renewed_at() > tenure.confirmed_at();
  if (std::exchange(relying_, relying) == relying) return;
  context.explain({.why = relying ? Why::failsafe : Why::failsafe_over, .detail = epoch_text(own.epoch)});
}

void Failsafe::keep_list(const Context& context, Tenure& tenure) {
  Breadcrumb own = *tenure.term().last;
  own.backers = list_backers(context, tenure.term());
  tenure.writer().amend_breadcrumb(std::move(own));
}

void Failsafe::canvass(Context& context, const Tenure& tenure, Backer& backer) {
  const Identity& asked = backer.identity;
  if (const std::optional<PledgeAnswer> answer = backer.answer.take()) {
    if (answer->given) backer.pledged_at = backer.asked_at;
    if (!answer->given && !backer.failing) context.turn.announce({Why::no_pledge, asked.node, answer->cause});
    backer.failing = !answer->given;
  }
  const Duration interval = tenure.lease().renewal_interval();
  if (backer.answer ||
      !context.turn.reached(std::max(backer.asked_at, tenure.confirmed_at() + interval) + interval))
    return;
  backer.asked_at = context.turn.now();
  const Term& term = tenure.term();
  backer.answer = context.turn.run(AskPledge{
      .sidecar = asked.status,
      .request = {asked.node, asked.address, asked.home, context.self.name(), term.tenure, term.epoch()},
      .timeout = 2 * interval});
}

}  // namespace tanist::controller
