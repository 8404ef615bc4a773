#include "controller/failover/election/ranking.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>

#include "controller/failover/election/sync_proof.h"

namespace tanist::controller {
namespace {

// A service that lost its data and then took a few writes has keys, but less than half as many as before.
bool has_under_half(const NodeRecord& node, std::int64_t keys) { return node.keys < keys - keys / 2; }

bool has_shrunk(const NodeRecord& node, const NodeNote* note) {
  return note != nullptr && has_under_half(node, note->keys);
}

// The very run that was a standby of this cluster has since taken a full copy of an unknown server.
bool was_overwritten(const NodeRecord& node, const NodeNote* note) {
  return note != nullptr && !node.instance.empty() && node.instance == note->demoted_instance &&
         node.has_data == true && node.position && node.position->parent.empty();
}

}  // namespace

Ranking::Ranking(const ClusterState& state, std::vector<const NodeRecord*> nodes, RankingRules rules,
                 const HandoverRecord* request)
    : state_(state),
      nodes_(std::move(nodes)),
      rules_(std::move(rules)),
      override_(request != nullptr && request->allow_data_loss ? request : nullptr) {}

bool Ranking::is_gone(const std::string& node) const {
  return std::ranges::count(nodes_, node, &NodeRecord::name) == 0 &&
         std::ranges::count(rules_.forgotten, node) > 0;
}

bool Ranking::is_awaited(const std::string& node) const {
  return std::ranges::count(nodes_, node, &NodeRecord::name) == 0 && !is_gone(node);
}

// How much of the cluster's data its position proves it to hold.
std::optional<std::int64_t> Ranking::proved_offset(const NodeRecord& node) const {
  if (!node.position || node.apart) return std::nullopt;
  return state_.position ? share_of(state_, node.position) : node.position->offset;
}

std::optional<std::int64_t> Ranking::estimate(const NodeRecord& node) const {
  if (const auto proved = proved_offset(node)) return proved;
  const NodeNote* note = state_.note_on(node.name());
  const bool reloaded =
      note != nullptr && note->durable && node.durable && node.has_data == true && !node.apart;
  if (!reloaded || !note->held || !state_.position || has_shrunk(node, note)) return std::nullopt;
  if (node.name() != state_.last_active) return note->held;
  // The note is old if the active went on without the ensemble. Its standbys know better.
  const bool dwarfed = std::ranges::any_of(nodes_, [&](const NodeRecord* other) {
    return proved_offset(*other) > state_.position->offset && has_under_half(node, other->keys);
  });
  return dwarfed ? std::nullopt : std::optional(state_.position->offset);
}

bool Ranking::forced(const NodeRecord& node) const {
  return override_ != nullptr && override_->to == node.name();
}

bool Ranking::excused(const NodeRecord& node) const {
  return forced(node) || (override_ != nullptr && !override_->to);
}

std::optional<Reason> Ranking::missing_proof(const NodeRecord& node, const std::string& poll) const {
  if (!state_.sync_standbys || excused(node)) return std::nullopt;
  const Proof proof = prove_holds_all_commits(*state_.sync_standbys, node, nodes_, poll);
  if (proof.gap.empty()) return std::nullopt;
  const auto ahead = std::ranges::find(nodes_, proof.outrun_by, &NodeRecord::name);
  if (ahead != nodes_.end() && (*ahead)->can_promote && (*ahead)->priority > 0) {
    // After promotions by hand, each of two standbys may hold what the other lacks, and neither would lead.
    const bool may_lead = has_reached((*ahead)->position, node.position) ||
                          prove_holds_all_commits(*state_.sync_standbys, **ahead, nodes_, poll).gap.empty();
    if (may_lead && proved_offset(**ahead)) return Reason{Why::deferring, proof.outrun_by};
  }
  // A restart, or a host that is gone for good, may have taken the commits that the proof asks for. Then no
  // wait would bring them back.
  const bool lost =
      is_gone(state_.sync_standbys->primary) ||
      std::ranges::any_of(state_.sync_standbys->standbys, std::bind_front(&Ranking::is_gone, this));
  if (!rules_.data_in_memory && !lost) return Reason{Why::unproved, node.name(), proof.gap};
  const std::optional<std::string> awaited = who_may_hold_commits(node, poll);
  if (!awaited) return std::nullopt;
  const bool empty = node.has_data == false && !node.position;
  return Reason{Why::unproved, empty ? "" : node.name(), proof.gap, *awaited == node.name() ? "" : *awaited};
}

std::optional<std::string> Ranking::who_may_hold_commits(const NodeRecord& node,
                                                         const std::string& poll) const {
  std::vector<std::string> holders{state_.sync_standbys->primary};
  std::ranges::copy(state_.sync_standbys->standbys, std::back_inserter(holders));
  for (const std::string& name : holders) {
    if (is_gone(name)) continue;
    const auto found = std::ranges::find(nodes_, name, &NodeRecord::name);
    if (found == nodes_.end() || (!poll.empty() && (*found)->answered != poll)) return name;
  }
  // With the proof gone, any standby may hold the most, and what it last published may be old.
  for (const NodeRecord* other : nodes_) {
    if (!poll.empty() && other->answered != poll && other->name() != node.name()) return other->name();
  }
  if (auto other = state_.position ? who_may_hold_more(node) : std::nullopt) return other;
  if (holds_all(node)) return std::nullopt;
  // A standby that restarted from its log has all that it confirmed, which is more than was last noted.
  for (const NodeRecord* other : nodes_) {
    const bool reloaded = !proved_offset(*other) && estimate(*other) && !holds_all(*other);
    if (reloaded && other->name() != node.name() && std::ranges::count(holders, other->name()) > 0)
      return other->name();
  }
  return std::nullopt;
}

std::optional<Reason> Ranking::objection(const NodeRecord& node) const {
  if (node.priority == 0) return Reason{Why::never_promoted};
  if (excused(node) || !node.tells_position) return std::nullopt;
  if (state_.sync_standbys && node.position) {
    // What it lacks was never acknowledged, however much that is, unless a client went past a gateway.
    const NodeNote* note = state_.note_on(node.name());
    const bool lags_for_some = rules_.data_in_memory && note != nullptr && note->lagging;
    if (!lags_for_some && prove_holds_all_commits(*state_.sync_standbys, node, nodes_, "").by_standbys)
      return std::nullopt;
    if (auto reason = missing_proof(node, "")) return reason;
  }
  std::optional<Reason> reason = deficiency(node);
  if (!reason || !state_.position) return reason;
  if (outruns_a_fit_standby(node)) return std::nullopt;
  if (const std::optional<std::string> awaited = who_may_hold_more(node)) {
    if (*awaited != node.name()) reason->awaited = *awaited;
    return reason;
  }
  if (reason->why == Why::unrelated_data && was_overwritten(node, state_.note_on(node.name()))) return reason;
  if (would_overwrite_logs(node)) return Reason{Why::restarted_empty, node.name()};
  // A takeover asks for this too. A node that would fail there must not have the others defer to it.
  return missing_proof(node, "");
}

// How its data falls short of what the cluster has guaranteed.
std::optional<Reason> Ranking::deficiency(const NodeRecord& node) const {
  const std::optional<std::int64_t> held = proved_offset(node);
  if (!held) {
    if (all_blank()) return std::nullopt;
    return Reason{node.position ? Why::unrelated_data : Why::no_position,
                  node.has_data == false && state_.position ? "" : node.name()};
  }
  if (!state_.position) return std::nullopt;
  const NodeNote* note = state_.note_on(node.name());
  // The active may have gone on without it while it was down, and failed before it could record that.
  const bool restarted = note != nullptr && !note->demoted_instance.empty() && !node.instance.empty() &&
                         node.instance != note->demoted_instance;
  if (restarted && !state_.closed) return Reason{Why::not_replicating, node.name()};
  if (has_reached(node.position, state_.position)) return std::nullopt;
  const std::int64_t lag = shortfall(*held, state_.position->offset);
  if (lag > rules_.max_lag)
    return Reason{Why::too_far_behind, node.name(),
                  std::to_string(lag) + (rules_.counts_bytes ? " bytes" : "")};
  if (lag > 0 && state_.planned) return Reason{Why::lacks_last_writes, node.name(), state_.last_active};
  // Nothing says that a node was keeping up if the active never saw it, or if it has since lost data.
  if (note != nullptr ? note->lagging || held < note->held : !state_.notes.empty())
    return Reason{Why::not_replicating, node.name()};
  return std::nullopt;
}

// To promote that standby instead would only lose more. While an active serves, positions are still moving.
bool Ranking::outruns_a_fit_standby(const NodeRecord& node) const {
  return !state_.serving && std::ranges::any_of(nodes_, [&](const NodeRecord* other) {
    const bool fresh = !state_.poll || other->answered == state_.poll->id || other->name() == rules_.self;
    return fresh && other->name() != state_.last_active && other->can_promote && other->priority > 0 &&
           proved_offset(node) > proved_offset(*other) && !deficiency(*other);
  });
}

// A node that may hold writes which this one lacks, and so is worth waiting for. It names the node itself if
// that cannot tell what it holds.
std::optional<std::string> Ranking::who_may_hold_more(const NodeRecord& node) const {
  if (is_awaited(state_.last_active)) return state_.last_active;
  if (state_.last && is_awaited(state_.last->holder.node)) return state_.last->holder.node;
  for (const NodeRecord* other : nodes_) {
    if (other->name() != node.name() && may_hold_more(*other, node)) return other->name();
  }
  const std::optional<std::int64_t> held = estimate(node);
  for (const std::string& name : state_.known_nodes) {
    const NodeNote* note = state_.note_on(name);
    const bool bounded = note != nullptr && note->ceiling && held >= note->ceiling;
    if (is_awaited(name) && !bounded && !holds_all(node)) return name;
  }
  if (!node.position && !node.has_data) return node.name();
  return std::nullopt;
}

bool Ranking::may_hold_more(const NodeRecord& other, const NodeRecord& node) const {
  if (!other.position && !other.has_data && !other.apart) return !holds_all(node);
  if (log_beats(other, node) || log_beats(node, other)) return log_beats(other, node);
  const std::optional<std::int64_t> theirs = estimate(other);
  const std::optional<std::int64_t> ours = estimate(node);
  if (!theirs) {
    // Nothing says that the last active has lost anything if there is no note on it, as under the first
    // release, or if promotions by hand have only hidden where its lineage came from. A restart then
    // drops the parent too, and only its keys are left to go by.
    const NodeNote* note = state_.note_on(other.name());
    const bool untraced = other.position && !has_shrunk(other, note) &&
                          (!other.position->parent.empty() || other.keys > node.keys);
    const bool whole = other.name() == state_.last_active && (note == nullptr || untraced);
    if (whole && other.has_data == true && !other.apart) return true;
    if (other.has_data == false || ours) return false;
    if (other.position && !other.apart && !node.apart && has_reached(node.position, other.position))
      return false;
    // Of two whose data has no known age, the last active's is the newer.
    return node.has_data == false || node.name() != state_.last_active ||
           has_shrunk(node, state_.note_on(node.name()));
  }
  if (!ours) return true;
  // What a position proves goes before what is only inferred, unless a pause keeps the other from leading.
  if (!proved_offset(node) && other.can_promote && other.priority > 0 && !rules_.paused && !deficiency(other))
    return true;
  return *theirs > *ours || (*theirs == *ours && holds_all(other) && !proved_offset(node));
}

// Whether the last active's log is surer to hold every acknowledged commit than a standby that cannot prove
// it does. A log that is synced once a second loses more in a power cut than a standby that was streaming
// lacks.
bool Ranking::log_beats(const NodeRecord& primary, const NodeRecord& standby) const {
  const std::optional<SyncStandbySet>& set = state_.sync_standbys;
  return set && holds_all(primary) && (primary.fsyncs || !set->covered) &&
         !prove_holds_all_commits(*set, standby, nodes_, "").gap.empty();
}

// The last active, restarted from a log of every write, with no promotion since.
bool Ranking::holds_all(const NodeRecord& node) const {
  return node.name() == state_.last_active && state_.last && state_.last->holder.node == node.name() &&
         !proved_offset(node) && estimate(node);
}

// A service that logs its writes and came up empty may only have failed to read its log. If an empty node
// were promoted, that service would follow it and overwrite the log.
bool Ranking::would_overwrite_logs(const NodeRecord& node) const {
  const auto is_empty = [&](const NodeRecord* other) {
    return other->has_data == false && !proved_offset(*other);
  };
  const NodeNote* note = state_.note_on(state_.last_active);
  return is_empty(&node) && note != nullptr && note->keys > 0 &&
         std::ranges::any_of(nodes_,
                             [&](const NodeRecord* other) { return other->durable && is_empty(other); });
}

// A new cluster of empty services that wait to be told whom to follow.
bool Ranking::all_blank() const {
  return state_.last_active.empty() && std::ranges::all_of(nodes_, [](const NodeRecord* node) {
           return node->has_data == false && !node->has_upstream;
         });
}

bool Ranking::all_known_nodes_present() const {
  return std::ranges::none_of(state_.known_nodes, std::bind_front(&Ranking::is_awaited, this));
}

// A promotion that was never recorded may have taken writes past the point where it branched.
std::optional<std::int64_t> Ranking::unrecorded_writes(const NodeRecord& node) const {
  const std::optional<Position>& position = node.position;
  if (!position || !state_.position || position->parent.empty() ||
      position->parent != state_.position->lineage || position->offset <= position->branch) {
    return std::nullopt;
  }
  return position->offset;
}

// Whether its lineage began with the promotion that the cluster state records, and not with one made by hand.
bool Ranking::is_on_last_promotion(const NodeRecord& node) const {
  return state_.last && std::ranges::any_of(nodes_, [&](const NodeRecord* other) {
           return other->name() == state_.last->holder.node && other->position &&
                  other->position->lineage == node.position->lineage;
         });
}

std::strong_ordering Ranking::merit(const NodeRecord& left, const NodeRecord& right) const {
  const auto key = [&](const NodeRecord& node) {
    const std::optional<std::int64_t> held = estimate(node);
    const std::optional<std::int64_t> beyond = unrecorded_writes(node);
    const std::int64_t generation = !state_.position && held ? node.position->generation : 0;
    return std::tuple(
        forced(node),  // An operator's choice beats all else.
        generation,  // With no recorded position, offsets compare only within a timeline, so the latest wins.
        held,        // How much of the cluster's data it holds. This decides most elections.
        // Of two that restarted from their logs, the keys are the only sign of what came after the last note.
        proved_offset(node).has_value(), held && !proved_offset(node) ? node.keys : 0,
        // Of two that hold as much, one may have been promoted since and have taken writes. Those count most
        // if the promotion was ours, and not one by hand, and then by their number.
        beyond && is_on_last_promotion(node), beyond,
        node.has_data.value_or(true) || held.has_value(),  // Data of unknown age beats none.
        !node.hazardous,
        node.health == healthcheck::State::healthy ||
            node.resumable,  // A cleanly stopped primary is not ill.
        node.priority);
  };
  return key(left) <=> key(right);
}

bool Ranking::goes_before(const NodeRecord& left, const NodeRecord& right) const {
  const auto chosen = [&](const NodeRecord& node) {
    return std::pair(forced(node), node.name() == state_.successor);
  };
  if (chosen(left) != chosen(right)) return chosen(left) > chosen(right);
  if (const auto order = merit(left, right); order != 0) return order > 0;
  if (left.name() == state_.last_active || right.name() == state_.last_active) {
    return right.name() != state_.last_active;
  }
  return left.name() < right.name();
}

}  // namespace tanist::controller
