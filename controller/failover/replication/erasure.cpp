#include "controller/failover/replication/erasure.h"

#include <tuple>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

// Hooks give every position the same lineage, which therefore ties it to nothing.
bool descends_from_cluster(const Context& context) {
  const std::optional<Position>& position = context.position;
  return position && !position->lineage.empty() && share_of(context.history(), position);
}

bool is_remembered_service(const Context& context) {
  const std::optional<Memory>& memory = context.self.memory;
  return memory && memory->fingerprint == context.service.fingerprint();
}

// The node with a better claim to the very server that we look at, as when a config file was copied.
std::optional<std::string> rightful_owner(const Context& context) {
  const MemberRecord& self = context.self;
  if (self.instance.empty()) return std::nullopt;
  const std::optional<Breadcrumb>& last = context.history().last;
  const bool promoted = last && last->instance == self.instance;
  const auto claim = [&](const MemberRecord& member) {
    return std::tuple(promoted && last->holder.node == member.name(), member.local,
                      !member.fingerprint.empty(), std::string_view(member.name()));
  };
  for (const MemberRecord* other : context.others()) {
    if (other->instance == self.instance && claim(*other) > claim(self)) return other->name();
  }
  // A node that was renamed finds its own server in the breadcrumb.
  if (!promoted || last->holder.node == self.name() || last->holder.home == self.identity.home)
    return std::nullopt;
  const bool same_place =
      context.address.state == AddressState::proved &&
      (self.local || (context.history().released && last->holder.address == self.identity.address));
  return same_place ? std::nullopt : std::optional(last->holder.node);
}

Saving need_to_save(const Context& context) {
  const Observation& seen = context.service.seen();
  if (seen.has_data != true) return Saving::needless;
  const std::optional<Position>& position = context.position;
  if (const auto shared = share_of(context.view.history(), position))
    return *shared >= position->offset ? Saving::needless : Saving::if_possible;
  const std::optional<Memory>& memory = context.self.memory;
  const bool followed = position && memory && memory->position && shared_offset(*position, *memory->position);
  return followed || seen.durable ? Saving::if_possible : Saving::required;
}

}  // namespace

std::optional<Reason> doubt_about_service(const Context& context) {
  const LocalService& service = context.service;
  if (!context.traits().acts_remotely || service.fingerprint().empty() || service.armed())
    return std::nullopt;
  if (const auto owner = rightful_owner(context))
    return Reason{.why = Why::wrong_service, .detail = "it is that of node " + *owner};
  if (is_remembered_service(context) || descends_from_cluster(context)) return std::nullopt;
  const std::optional<AddressState> address = context.address.state;
  if (!address) return Reason{Why::starting};
  // To adopt a primary, or to have an empty server follow, harms nobody.
  const bool harmless = context.cluster_is_new() || service.seen().has_data == false;
  if (address != AddressState::other_server && (address != AddressState::unreachable || harmless))
    return std::nullopt;
  return Reason{.why = Why::wrong_service, .detail = context.address.detail};
}

std::optional<Reason> doubt_about_data(const Context& context) {
  const Observation& seen = context.service.seen();
  const Term& term = context.history();
  const std::optional<Memory>& memory = context.self.memory;
  if (!context.replicates() || seen.has_data == false || descends_from_cluster(context)) return std::nullopt;
  if (memory && !term.cluster_id.empty() && memory->cluster_id != term.cluster_id)
    return Reason{Why::other_cluster, context.self.name()};
  // Such a preset compares the databases' own ids, even of a stopped server.
  if (context.traits().runs_server || !seen.has_data || !term.position) return std::nullopt;
  // A state file of the first release has no fingerprint.
  if (is_remembered_service(context) || (memory && memory->fingerprint.empty())) return std::nullopt;
  return Reason{Why::foreign_data, context.self.name()};
}

std::optional<std::string> doubt_about_active(const Context& context, const Breadcrumb& active) {
  const Term& term = context.view.history();
  if (context.remembers_later_than(active.epoch)) return "this node remembers a later promotion";
  const MemberRecord* record = context.view.member(active.holder.node);
  if (record == nullptr) return std::nullopt;
  if (record->service == ServiceRole::stopped) return "its service has stopped";
  if (!record->instance.empty() && !active.instance.empty() && record->instance != active.instance)
    return "its service has restarted";
  if (has_fallen(record->position, term.position)) return "its service holds less than it did";
  return std::nullopt;
}

std::optional<std::string> mismatch(const Sighting& found, const Breadcrumb& active) {
  const std::string address = to_text(active.holder.address);
  if (found.reach == Reach::unreachable) return fmt::format("{} is out of reach: {}", address, found.detail);
  if (found.reach == Reach::identified && !active.instance.empty() && found.instance != active.instance)
    return fmt::format("another server than the one that was promoted answers at {}", address);
  return std::nullopt;
}

Erasure judge_erasure(const Context& context, const Breadcrumb& active, const Sighting* found) {
  if (context.service_doubt) return {context.service_doubt};
  if (auto reason = doubt_about_data(context)) return {reason};
  if (auto doubt = doubt_about_active(context, active))
    return {Reason{Why::active_unproved, active.holder.node, *doubt}};
  if (auto cause = found != nullptr ? mismatch(*found, active) : std::nullopt)
    return {Reason{Why::active_unreachable, active.holder.node, *cause}};
  return {.saving = need_to_save(context)};
}

}  // namespace tanist::controller
