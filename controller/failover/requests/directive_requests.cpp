#include "controller/failover/requests/directive_requests.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/failover/election/adoption.h"
#include "controller/failover/election/eligibility.h"
#include "controller/failover/requests/replies.h"
#include "controller/failover/store/cluster_state_writer.h"

namespace tanist::controller {
namespace {

using Kind = DirectiveRequest::Kind;

// Of the forgotten, the oldest make room.
constexpr std::size_t kMostNames = 256;

bool is_known(const Facts& facts, const std::string& node) {
  const ClusterState& state = facts.cluster_state();
  return facts.is_present(node) || state.lists(node) || state.last_active == node ||
         (state.last && state.last->holder.node == node) || facts.view.directives().drains(node);
}

bool is_active(const Facts& facts, const std::string& node) {
  return facts.view.lock.record() && facts.view.lock.record()->holder.node == node;
}

std::optional<std::string> why_not_leave(const Facts& facts) {
  if (facts.cluster_is_new())
    return "The cluster has had no active yet, so its sidecars can simply be stopped.";
  if (facts.view.lock.exists() && facts.view.active() == nullptr) return "A change of active is under way.";
  for (const std::string& name : facts.cluster_state().known_nodes) {
    if (facts.is_away(name)) {
      return fmt::format(
          "{0} is away, and would not hear of it. Start its sidecar or, if it is gone for good, run "
          "`tanist forget {0}`.",
          name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> refusal_of(const Facts& facts, const DirectiveRequest& asked) {
  const std::string& node = asked.node;
  for (const NodeRecord* other : facts.others()) {
    if (!other->directives)
      return fmt::format("Upgrade {} first: its release knows no such order.", other->name());
  }
  if (asked.kind == Kind::leave) return why_not_leave(facts);
  if (asked.kind == Kind::adopt) {
    const std::optional<std::string> obstacle = obstacle_to_adoption(facts);
    return obstacle ? std::optional("Not yet, because " + *obstacle + ".") : std::nullopt;
  }
  if (!is_known(facts, node)) return fmt::format("No node named {} is in the cluster.", node);
  if (asked.kind == Kind::forget && (facts.is_present(node) || is_active(facts, node)))
    return fmt::format("The sidecar of {} is still in the cluster. Stop it first.", node);
  if (asked.kind != Kind::drain || !is_active(facts, node)) return std::nullopt;
  const bool succeeded = std::ranges::any_of(facts.view.nodes(), [&](const NodeRecord* other) {
    return other->name() != node && is_successor(*other);
  });
  if (succeeded) return std::nullopt;
  return fmt::format("{} is the active, and no other node is fit to take over.", node);
}

Directives with_order(Directives directives, const DirectiveRequest& asked) {
  if (asked.kind == Kind::drain && !directives.drains(asked.node)) directives.drained.push_back(asked.node);
  if (asked.kind == Kind::undrain || asked.kind == Kind::forget) std::erase(directives.drained, asked.node);
  if (asked.kind == Kind::forget && !directives.forgets(asked.node))
    directives.forgotten.push_back(asked.node);
  if (directives.forgotten.size() > kMostNames) directives.forgotten.erase(directives.forgotten.begin());
  return directives;
}

bool is_on_record(const Facts& facts, const DirectiveRequest& asked) {
  const Directives& directives = facts.view.directives();
  const ClusterState& state = facts.cluster_state();
  if (asked.kind == Kind::leave) return state.management == Management::left;
  if (asked.kind == Kind::adopt) return state.management != Management::left;
  if (asked.kind == Kind::undrain && !is_known(facts, asked.node)) return false;
  return with_order(directives, asked) == directives;
}

// What has yet to happen, as a clause.
std::optional<std::string> still_awaited(const Facts& facts, const DirectiveRequest& asked) {
  const ClusterView& view = facts.view;
  if (!view.settled()) return "this node has lost the ensemble";
  for (const NodeRecord* node : view.nodes()) {
    if (node->directives < view.directives().number || (asked.kind == Kind::leave && !node->hands_off))
      return node->name() + " has not confirmed that it knows";
  }
  const bool served = view.active() != nullptr;
  if (asked.kind == Kind::leave && view.lock.exists()) return "the lock is still held";
  if (asked.kind == Kind::adopt && !served) return "no node serves yet";
  if (asked.kind == Kind::forget && served && view.cluster_state().lists(asked.node))
    return "the active has yet to drop it";
  if (asked.kind == Kind::drain && facts.is_managed() && view.cluster_state().last_active == asked.node &&
      (facts.is_present(asked.node) || served)) {
    return "the role has not moved yet";
  }
  return std::nullopt;
}

std::string result_of(const Facts& facts, const DirectiveRequest& asked) {
  const Breadcrumb* unfenced = facts.unfenced();
  switch (asked.kind) {
    case Kind::drain:
      return fmt::format("{} is drained", asked.node);
    case Kind::undrain:
      return fmt::format("{} may be promoted again", asked.node);
    case Kind::forget:
      return fmt::format("{} is forgotten{}", asked.node,
                         unfenced != nullptr && unfenced->holder.node == asked.node
                             ? ", though as the last active it must still be fenced"
                             : "");
    case Kind::leave:
      return "Nothing is promoted or demoted until `tanist adopt`";
    case Kind::adopt:
      break;
  }
  return "The cluster is managed";
}

}  // namespace

void DirectiveRequests::add(std::uint64_t id, const DirectiveRequest& request) {
  const config::Settings& settings = *facts_.settings;
  Duration timeout = 2 * facts_.lease_length();
  if (request.kind == Kind::drain || request.kind == Kind::adopt)
    timeout += settings.failover.handover_timeout + 3 * settings.hooks.timeout;
  requests_.push_back({.id = id, .asked = request, .deadline = step_.now() + timeout});
}

void DirectiveRequests::advance() {
  if (const auto result = write_.take()) result->done() ? retry_.reset() : retry_.failed(step_.now());
  while (!requests_.empty()) {
    std::optional<OperatorReply> outcome = outcome_of(requests_.front());
    if (!outcome) break;
    step_.emit(AnswerOperator{requests_.front().id, std::move(*outcome)});
    requests_.pop_front();
  }
  recall_returned_nodes();
}

std::optional<OperatorReply> DirectiveRequests::outcome_of(Request& request) {
  const DirectiveRequest& asked = request.asked;
  const bool overdue = step_.due_or_wake_at(request.deadline);
  if (!request.on_record) {
    if (auto refusal = put_on_record(request)) return refusal;
    if (!request.on_record && overdue) {
      return OperatorReply{.reason = request.sent
                                         ? "The order was sent, and has not taken effect yet. Send it again."
                                         : kNoEnsemble};
    }
    if (!request.on_record) return std::nullopt;
  }
  const std::optional<std::string> awaited = still_awaited(facts_, asked);
  if (awaited && !overdue) return std::nullopt;
  if (awaited)
    return OperatorReply{
        .reason = fmt::format("The order stands, but {}. {}", *awaited, sentence(reporter_.reason()))};
  const Breadcrumb* active = facts_.view.active();
  return OperatorReply{true, active != nullptr ? active->holder.node : "", result_of(facts_, asked) + "."};
}

// Every write goes against the version in the view, so the checks were made on what it replaces.
std::optional<OperatorReply> DirectiveRequests::put_on_record(Request& request) {
  const ClusterView& view = facts_.view;
  const DirectiveRequest& asked = request.asked;
  if (!view.connected() && !request.sent) return OperatorReply{.reason = kNoEnsemble};
  if (!view.settled() || write_) return std::nullopt;
  request.on_record = is_on_record(facts_, asked);
  if (request.on_record && request.sent) {
    reporter_.announce_and_record({.why = Why::directive, .detail = asked.by},
                                  {.kind = word_for(asked.kind),
                                   .epoch = facts_.cluster_state().epoch(),
                                   .from = asked.node.empty() ? std::nullopt : std::optional(asked.node)});
  }
  if (request.on_record || !retry_.over_or_wake(step_)) return std::nullopt;
  if (auto refusal = refusal_of(facts_, asked)) return OperatorReply{.reason = *refusal};

  Directives directives = with_order(view.directives(), asked);
  if (asked.kind == Kind::adopt || (asked.kind == Kind::leave && !view.lock.exists())) {
    const Management next = asked.kind == Kind::adopt ? Management::adopting : Management::left;
    write_ = ZnodeWrite::update(step_, view.state,
                                ClusterStateWriter::with_management(facts_.cluster_state(), next));
  } else {
    // Only the active can give up its lease without a demotion.
    if (asked.kind == Kind::leave) directives.leave = facts_.cluster_state().epoch();
    if (directives != view.directives()) write(std::move(directives));
  }
  request.sent = true;
  return std::nullopt;
}

void DirectiveRequests::write(Directives directives) {
  const Watched<Directives>& znode = facts_.view.directives_znode;
  ++directives.number;
  write_ = znode.exists() ? ZnodeWrite::update(step_, znode, directives)
                          : ZnodeWrite::create(step_, znode, directives, ZnodeWrite::Lifetime::lasting);
}

void DirectiveRequests::recall_returned_nodes() {
  const auto has_returned = [&](const std::string& node) { return facts_.is_present(node); };
  const ClusterView& view = facts_.view;
  if (std::ranges::none_of(view.directives().forgotten, has_returned)) return;
  if (write_ || !view.settled() || !retry_.over_or_wake(step_)) return;
  Directives directives = view.directives();
  std::erase_if(directives.forgotten, has_returned);
  write(std::move(directives));
}

}  // namespace tanist::controller
