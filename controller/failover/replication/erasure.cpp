#include "controller/failover/replication/erasure.h"

#include <tuple>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// Hooks give every position the same lineage, which therefore ties it to nothing.
bool descends_from_cluster(const Facts& facts) {
  const std::optional<Position>& position = facts.position;
  return position && !position->lineage.empty() && share_of(facts.cluster_state(), position);
}

bool is_remembered_service(const Facts& facts) {
  const std::optional<PersistedState>& persisted = facts.self.persisted;
  return persisted && persisted->fingerprint == facts.service.fingerprint();
}

// The node with a better claim to the very server that we look at, as when a config file was copied.
std::optional<std::string> rightful_owner(const Facts& facts) {
  const NodeRecord& self = facts.self;
  if (self.instance.empty()) return std::nullopt;
  const std::optional<Breadcrumb>& last = facts.cluster_state().last;
  const bool promoted = last && last->instance == self.instance;
  const auto claim = [&](const NodeRecord& node) {
    return std::tuple(promoted && last->holder.node == node.name(), node.local, !node.fingerprint.empty(),
                      std::string_view(node.name()));
  };
  for (const NodeRecord* other : facts.others()) {
    if (other->instance == self.instance && claim(*other) > claim(self)) return other->name();
  }
  // A node that was renamed finds its own server in the breadcrumb.
  if (!promoted || last->holder.node == self.name() ||
      last->holder.installation_id == self.identity.installation_id)
    return std::nullopt;
  const bool same_place =
      facts.address.state == AddressState::proved &&
      (self.local || (facts.cluster_state().released && last->holder.address == self.identity.address));
  return same_place ? std::nullopt : std::optional(last->holder.node);
}

Saving need_to_save(const Facts& facts) {
  const Observation& seen = facts.service.seen();
  if (seen.has_data != true) return Saving::needless;
  const std::optional<Position>& position = facts.position;
  if (const auto shared = share_of(facts.view.cluster_state(), position))
    return *shared >= position->offset ? Saving::needless : Saving::if_possible;
  const std::optional<PersistedState>& persisted = facts.self.persisted;
  const bool followed =
      position && persisted && persisted->position && shared_offset(*position, *persisted->position);
  return followed || seen.durable ? Saving::if_possible : Saving::required;
}

}  // namespace

std::optional<Reason> doubt_about_service(const Facts& facts) {
  const LocalService& service = facts.service;
  if (!facts.capabilities().acts_remotely || service.fingerprint().empty() || service.armed())
    return std::nullopt;
  if (const auto owner = rightful_owner(facts))
    return Reason{.why = Why::wrong_service, .detail = "it is that of node " + *owner};
  if (is_remembered_service(facts) || descends_from_cluster(facts)) return std::nullopt;
  const std::optional<AddressState> address = facts.address.state;
  if (!address) return Reason{Why::starting};
  // To adopt a primary, or to have an empty server follow, harms nobody.
  const bool harmless = facts.cluster_is_new() || service.seen().has_data == false;
  if (address != AddressState::other_server && (address != AddressState::unreachable || harmless))
    return std::nullopt;
  return Reason{.why = Why::wrong_service, .detail = facts.address.detail};
}

std::optional<Reason> doubt_about_data(const Facts& facts) {
  const Observation& seen = facts.service.seen();
  const ClusterState& state = facts.cluster_state();
  const std::optional<PersistedState>& persisted = facts.self.persisted;
  if (!facts.replicates() || seen.has_data == false || descends_from_cluster(facts)) return std::nullopt;
  if (persisted && !state.cluster_id.empty() && persisted->cluster_id != state.cluster_id)
    return Reason{Why::other_cluster, facts.self.name()};
  // Such a preset compares the databases' own ids, even of a stopped server.
  if (facts.capabilities().guards_own_data || !seen.has_data || !state.position) return std::nullopt;
  // A state file of the first release has no fingerprint.
  if (is_remembered_service(facts) || (persisted && persisted->fingerprint.empty())) return std::nullopt;
  return Reason{Why::foreign_data, facts.self.name()};
}

std::optional<std::string> doubt_about_active(const Facts& facts, const Breadcrumb& active) {
  const ClusterState& state = facts.view.cluster_state();
  if (facts.remembers_later_than(active.epoch)) return "this node remembers a later promotion";
  const NodeRecord* record = facts.view.node(active.holder.node);
  if (record == nullptr) return std::nullopt;
  if (record->service == ServiceRole::stopped) return "its service has stopped";
  if (!record->instance.empty() && !active.instance.empty() && record->instance != active.instance)
    return "its service has restarted";
  if (has_fallen(record->position, state.position)) return "its service holds less than it did";
  return std::nullopt;
}

std::optional<std::string> mismatch(const Sighting& found, const Breadcrumb& active) {
  const std::string address = to_text(active.holder.address);
  if (found.reach == Reach::unreachable) return fmt::format("{} is out of reach: {}", address, found.detail);
  if (found.reach == Reach::identified && !active.instance.empty() && found.instance != active.instance)
    return fmt::format("another server than the one that was promoted answers at {}", address);
  return std::nullopt;
}

Erasure judge_erasure(const Facts& facts, const Breadcrumb& active, const Sighting* found) {
  if (facts.service_doubt) return {facts.service_doubt};
  if (auto reason = doubt_about_data(facts)) return {reason};
  if (auto doubt = doubt_about_active(facts, active))
    return {Reason{Why::active_unproved, active.holder.node, *doubt}};
  if (auto cause = found != nullptr ? mismatch(*found, active) : std::nullopt)
    return {Reason{Why::active_unreachable, active.holder.node, *cause}};
  return {.saving = need_to_save(facts)};
}

}  // namespace tanist::controller
