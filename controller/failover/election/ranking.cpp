#include "controller/failover/election/ranking.h"

#include <algorithm>
#include <tuple>

#include "controller/failover/election/sync_proof.h"

namespace tanist::controller {
namespace {

// One that lost its data and then took a few writes must not pass for whole.
bool has_shrunk(const MemberRecord& member, const NodeNote* note) {
  return note != nullptr && member.keys < note->keys - note->keys / 2;
}

}  // namespace

Ranking::Ranking(const Term& history, std::vector<const MemberRecord*> members, RankingRules rules,
                 const HandoverRecord* wish)
    : history_(history),
      members_(std::move(members)),
      rules_(rules),
      override_(wish != nullptr && wish->allow_data_loss ? wish : nullptr) {}

// How much of the cluster's history its position proves it to hold.
std::optional<std::int64_t> Ranking::standing(const MemberRecord& member) const {
  if (!member.position || member.apart) return std::nullopt;
  return history_.position ? share_of(history_, member.position) : member.position->offset;
}

std::optional<std::int64_t> Ranking::estimate(const MemberRecord& member) const {
  if (const auto proved = standing(member)) return proved;
  const NodeNote* note = history_.note_on(member.name());
  const bool reloaded =
      note != nullptr && note->durable && member.durable && member.has_data == true && !member.apart;
  if (!reloaded || !note->held || !history_.position || has_shrunk(member, note)) return std::nullopt;
  return member.name() == history_.last_active ? history_.position->offset : note->held;
}

bool Ranking::forced(const MemberRecord& member) const {
  return override_ != nullptr && override_->to == member.name();
}

bool Ranking::excused(const MemberRecord& member) const {
  return forced(member) || (override_ != nullptr && !override_->to);
}

std::optional<Reason> Ranking::doubt(const MemberRecord& member, const std::string& poll) const {
  if (!history_.quorum || excused(member)) return std::nullopt;
  const Proof proof = prove(*history_.quorum, member, members_, poll);
  if (proof.gap.empty()) return std::nullopt;
  const auto ahead = std::ranges::find(members_, proof.outrun_by, &MemberRecord::name);
  if (ahead != members_.end() && (*ahead)->willing && (*ahead)->priority > 0)
    return Reason{Why::deferring, proof.outrun_by};
  return Reason{Why::unproved, member.name(), proof.gap};
}

std::optional<Reason> Ranking::objection(const MemberRecord& member) const {
  if (member.priority == 0) return Reason{Why::never_promoted};
  if (excused(member) || !member.tells_position) return std::nullopt;
  if (history_.quorum && member.position) {
    // What it lacks was never acknowledged, however much that is.
    if (prove(*history_.quorum, member, members_, "").by_standbys) return std::nullopt;
    if (auto reason = doubt(member, "")) return reason;
  }
  std::optional<Reason> reason = deficiency(member);
  if (!reason || !history_.position) return reason;
  const std::optional<std::string> awaited = who_may_hold_more(member);
  if (!awaited)
    return would_overwrite_logs(member) ? std::optional(Reason{Why::restarted_empty, member.name()})
                                        : std::nullopt;
  if (*awaited != member.name()) reason->awaited = *awaited;
  return reason;
}

// How its data falls short of what the cluster has guaranteed.
std::optional<Reason> Ranking::deficiency(const MemberRecord& member) const {
  const std::optional<std::int64_t> held = standing(member);
  if (!held) {
    if (all_blank()) return std::nullopt;
    return Reason{member.position ? Why::unrelated_data : Why::no_position,
                  member.has_data == false && history_.position ? "" : member.name()};
  }
  if (!history_.position) return std::nullopt;
  const NodeNote* note = history_.note_on(member.name());
  // The active may have gone on without it while it was down, and failed before it could record that.
  const bool restarted = note != nullptr && !note->demoted_instance.empty() && !member.instance.empty() &&
                         member.instance != note->demoted_instance;
  if (restarted && !history_.closed) return Reason{Why::not_replicating, member.name()};
  if (has_reached(member.position, history_.position)) return std::nullopt;
  const std::int64_t lag = shortfall(*held, history_.position->offset);
  if (lag > rules_.max_lag)
    return Reason{Why::too_far_behind, member.name(),
                  std::to_string(lag) + (rules_.counts_bytes ? " bytes" : "")};
  if (lag > 0 && history_.planned) return Reason{Why::lacks_last_writes, member.name(), history_.last_active};
  // Nothing says that a node was keeping up if the active never saw it, or if it has since lost data.
  if (note != nullptr ? note->lagging || held < note->held : !history_.notes.empty())
    return Reason{Why::not_replicating, member.name()};
  return std::nullopt;
}

// Absent when to wait would protect nothing. A member that cannot tell what it holds waits for itself.
std::optional<std::string> Ranking::who_may_hold_more(const MemberRecord& member) const {
  const auto is_away = [&](const std::string& name) {
    return std::ranges::count(members_, name, &MemberRecord::name) == 0;
  };
  if (is_away(history_.last_active)) return history_.last_active;
  if (history_.last && is_away(history_.last->holder.node)) return history_.last->holder.node;
  for (const MemberRecord* other : members_) {
    if (other->name() != member.name() && may_hold_more(*other, member)) return other->name();
  }
  const std::optional<std::int64_t> held = estimate(member);
  for (const std::string& name : history_.roster) {
    const NodeNote* note = history_.note_on(name);
    const bool bounded = note != nullptr && note->ceiling && held >= note->ceiling;
    if (is_away(name) && !bounded && !holds_all(member)) return name;
  }
  if (!member.position && !member.has_data) return member.name();
  return std::nullopt;
}

bool Ranking::may_hold_more(const MemberRecord& other, const MemberRecord& member) const {
  if (!other.position && !other.has_data && !other.apart) return !holds_all(member);
  const std::optional<std::int64_t> theirs = estimate(other);
  const std::optional<std::int64_t> ours = estimate(member);
  if (!theirs) {
    // Nothing says that the last active has lost anything if there is no note on it, as under the first
    // release, or if promotions by hand have only hidden where its lineage came from.
    const NodeNote* note = history_.note_on(other.name());
    const bool untraced = other.position && !other.position->parent.empty() && !has_shrunk(other, note);
    const bool whole = other.name() == history_.last_active && (note == nullptr || untraced);
    if (whole && other.has_data == true && !other.apart) return true;
    if (other.has_data == false || ours) return false;
    if (other.position && !other.apart && !member.apart && has_reached(member.position, other.position))
      return false;
    // Of two whose data has no known age, the last active's is the newer.
    return member.has_data == false || member.name() != history_.last_active ||
           has_shrunk(member, history_.note_on(member.name()));
  }
  if (!ours) return true;
  // What a position proves goes before what is only inferred, unless a pause keeps the other from leading.
  if (!standing(member) && other.willing && other.priority > 0 && !rules_.paused && !deficiency(other))
    return true;
  return *theirs > *ours || (*theirs == *ours && holds_all(other) && !standing(member));
}

// The last active, restarted from a log of every write, with no promotion since.
bool Ranking::holds_all(const MemberRecord& member) const {
  return member.name() == history_.last_active && history_.last &&
         history_.last->holder.node == member.name() && !standing(member) && estimate(member);
}

// The files of such a node may be whole and only unread, and to follow an empty active would overwrite them.
bool Ranking::would_overwrite_logs(const MemberRecord& member) const {
  const auto is_empty = [&](const MemberRecord* node) { return node->has_data == false && !standing(*node); };
  const NodeNote* note = history_.note_on(history_.last_active);
  return is_empty(&member) && note != nullptr && note->keys > 0 &&
         std::ranges::any_of(members_,
                             [&](const MemberRecord* node) { return node->durable && is_empty(node); });
}

// A new cluster of empty services that wait to be told whom to follow.
bool Ranking::all_blank() const {
  return history_.last_active.empty() && std::ranges::all_of(members_, [](const MemberRecord* member) {
           return member->has_data == false && !member->has_upstream;
         });
}

bool Ranking::whole_roster_present() const {
  return std::ranges::all_of(history_.roster, [&](const std::string& name) {
    return std::ranges::any_of(members_, [&](const MemberRecord* member) { return member->name() == name; });
  });
}

// A promotion that was never recorded may have taken writes past the point where it branched.
std::optional<std::int64_t> Ranking::unrecorded_writes(const MemberRecord& member) const {
  const std::optional<Position>& position = member.position;
  if (!position || !history_.position || position->parent.empty() ||
      position->parent != history_.position->lineage || position->offset <= position->branch) {
    return std::nullopt;
  }
  return position->offset;
}

// Whether its lineage began with the promotion that the term records, and not with one made by hand.
bool Ranking::is_on_last_promotion(const MemberRecord& member) const {
  return history_.last && std::ranges::any_of(members_, [&](const MemberRecord* other) {
           return other->name() == history_.last->holder.node && other->position &&
                  other->position->lineage == member.position->lineage;
         });
}

std::strong_ordering Ranking::merit(const MemberRecord& left, const MemberRecord& right) const {
  const auto key = [&](const MemberRecord& member) {
    const std::optional<std::int64_t> held = estimate(member);
    const std::optional<std::int64_t> beyond = unrecorded_writes(member);
    const std::int64_t generation = !history_.position && held ? member.position->generation : 0;
    return std::tuple(forced(member),
                      generation,  // With no recorded position, offsets compare only within a timeline.
                      held,
                      beyond && is_on_last_promotion(member),  // Writes that a client was told of ...
                      beyond,                                  // ... and how many.
                      member.has_data.value_or(true) || held.has_value(), !member.hazardous,
                      member.health == healthcheck::State::healthy || member.resumable, member.priority);
  };
  return key(left) <=> key(right);
}

bool Ranking::goes_before(const MemberRecord& left, const MemberRecord& right) const {
  const auto chosen = [&](const MemberRecord& member) {
    return std::pair(forced(member), member.name() == history_.successor);
  };
  if (chosen(left) != chosen(right)) return chosen(left) > chosen(right);
  if (const auto order = merit(left, right); order != 0) return order > 0;
  if (left.name() == history_.last_active || right.name() == history_.last_active) {
    return right.name() != history_.last_active;
  }
  return left.name() < right.name();
}

}  // namespace tanist::controller
