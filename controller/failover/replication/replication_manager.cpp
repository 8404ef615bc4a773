#include "controller/failover/replication/replication_manager.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace tanist::controller {
namespace {

constexpr Duration kTendingInterval = 5s;
// After this, a node that is away may no longer fill the others' disks.
constexpr Duration kLongestKeptAbsence = 30min;
// How long commits wait for standbys that do not stream. One that is repointed takes a small part of that.
constexpr Duration kLongestStall = 1s;

std::int64_t generation_of(const std::optional<Position>& position) {
  return position ? position->generation : 0;
}

bool makes_commits_wait(const Context& context) {
  const std::optional<ServerSetup>& setup = context.self.setup;
  const config::Synchronous mode = context.traits().synchronous;
  return mode == config::Synchronous::always ||
         (mode == config::Synchronous::unless_alone && !(setup && setup->own_standby_names));
}

bool is_promotable(const MemberRecord& member) { return member.priority > 0 && member.willing; }

// A commit that is only on a node that cannot be promoted would stop a failover, so those are the last
// resort.
template <typename Fit>
std::vector<std::string> choose_standbys(const Context& context, Fit fit) {
  std::vector<std::string> promotable;
  std::vector<std::string> all;
  for (const MemberRecord* other : context.others()) {
    if (!other->position || (other->setup && other->setup->delayed) || !fit(*other)) continue;
    all.push_back(other->name());
    if (is_promotable(*other)) promotable.push_back(other->name());
  }
  return promotable.empty() ? all : promotable;
}

// A primary that was shut down cleanly keeps its lineage, provided that nobody has anything beyond it.
bool goes_on_in_place(const Context& context, const Term& term, std::int64_t newest_generation) {
  const Observation& seen = context.service.seen();
  return seen.resumable && generation_of(seen.position) == newest_generation &&
         has_reached(seen.position, term.position) &&
         std::ranges::none_of(context.others(), [&](const MemberRecord* other) {
           return other->position && has_fallen(seen.position, other->position);
         });
}

void note_archiving(const Context& context, Tenure& tenure, Arrangement& arrangement) {
  const Observation& seen = context.service.seen();
  if (seen.position) tenure.writer().note_archived(seen.archived);
  for (const MemberRecord* other : context.others()) {
    if (seen.archived && other->archived) tenure.writer().note_archived(other->archived);
    arrangement.archive_in_use |= other->archiving;
  }
  arrangement.archived = tenure.term().archived;
}

// Whether the server must hear of the difference at once.
bool differs(const Arrangement& left, const Arrangement& right) {
  const auto key = [](const Keep& keep) { return std::pair(keep.node, keep.successor); };
  return left.active != right.active || left.synchronous != right.synchronous ||
         left.archive_in_use != right.archive_in_use || left.failover_slots != right.failover_slots ||
         !std::ranges::equal(left.keeps, right.keeps, {}, key, key);
}

}  // namespace

PromotionPlan plan_promotion(const Context& context, const Term& term, Breadcrumb breadcrumb) {
  PromotionPlan plan{.breadcrumb = std::move(breadcrumb), .generation = term.generation};
  if (!context.traits().runs_server) return plan;
  const std::optional<Position>& own = context.service.seen().position;
  plan.generation = std::max({plan.generation, generation_of(term.position), generation_of(own)});
  for (const MemberRecord* other : context.others()) {
    plan.generation = std::max(plan.generation, generation_of(other->position));
  }
  const bool branches =
      context.service.seen().role != ServiceRole::active && !goes_on_in_place(context, term, plan.generation);
  if (branches) ++plan.generation;
  if (!makes_commits_wait(context)) return plan;

  // A diverged standby would report a position that it holds on another lineage.
  const auto fit = [&](const MemberRecord& other) {
    const bool deposed = term.last && term.last->holder.node == other.name();
    return other.willing && !deposed && has_reached(own, other.position);
  };
  // The same standbys confirm the commits on both sides of a restart, so they could still take over.
  const bool restarts = !branches && context.service.seen().resumable;
  if (restarts && term.quorum && term.quorum->covered && term.quorum->primary == context.self.name() &&
      context.self.setup && context.self.setup->waits_from_start) {
    plan.quorum = term.quorum;
    return plan;
  }
  // What a primary that keeps its lineage has acknowledged so far may be on no standby.
  plan.quorum = Quorum{.primary = context.self.name(),
                       .generation = branches ? plan.generation : generation_of(own),
                       .standbys = choose_standbys(context, fit),
                       .covered = branches && own,
                       .floor = promotable_position(context.service.seen())};
  return plan;
}

RunAction promotion_of(const Context& context, const Term& term) {
  Arrangement arrangement{.active = true, .generation = term.generation};
  if (term.quorum) arrangement.synchronous = term.quorum->standbys;
  // Where this node's log has left the cluster's, none of it is archived.
  if (const auto shared = share_of(term, context.position); shared && term.archived) {
    Position mark = *term.archived;
    // The last active's archiver may have gone on after its last renewal.
    const auto raise_to = [&](const std::optional<Position>& own_mark) {
      mark.offset = std::max(mark.offset, share_of(term, own_mark).value_or(0));
    };
    raise_to(context.service.seen().archived);
    for (const MemberRecord* other : context.others()) raise_to(other->archived);
    mark.offset = std::min(mark.offset, *shared);
    arrangement.archived = mark;
  }
  return {.action = Action::promote, .epoch = term.epoch(), .arrangement = std::move(arrangement)};
}

void Steward::advance(Context& context, Tenure* serving) {
  if (!context.traits().runs_server) return;
  collect(context, serving);
  watch_confirmations(context, serving != nullptr);
  if (tending_ || context.in_maintenance || !context.view.settled()) return;
  if (serving == nullptr && !context.self.following) return;

  const Term& term = serving != nullptr ? serving->term() : context.history();
  const MemberRecord* active = serving != nullptr ? &context.self : context.view.member(term.last_active);
  Arrangement arrangement{.active = serving != nullptr, .keeps = keeps(context), .archived = term.archived};
  if (active != nullptr && active->setup) arrangement.failover_slots = active->setup->failover_slots;
  if (serving != nullptr) {
    note_archiving(context, *serving, arrangement);
    if (!arrange_commits(context, *serving, arrangement)) return;
  }
  if (term.epoch() != epoch_ || differs(arrangement, asked_)) {
    retry_.reset();
  } else if (!retry_.over(context.turn) || !context.turn.reached(due_at_)) {
    return;
  }
  epoch_ = term.epoch();
  asked_ = arrangement;
  tending_ = context.turn.run(RunAction{.action = Action::tend, .epoch = epoch_, .arrangement = arrangement});
}

bool Steward::arrange_commits(Context& context, Tenure& tenure, Arrangement& arrangement) {
  const Term& term = tenure.term();
  std::optional<Quorum> quorum;
  if (makes_commits_wait(context)) {
    quorum = term.quorum.value_or(Quorum{.primary = context.self.name()});
    arrangement.synchronous = wanted_standbys(context, term);
    quorum->covered &= arrangement.synchronous.has_value();
    arrangement.covered = quorum->covered;
    const Names before = std::exchange(quorum->standbys, {});
    std::ranges::set_union(before, arrangement.synchronous.value_or(Names{}),
                           std::back_inserter(quorum->standbys));
  }
  if (quorum != term.quorum) {
    ticket_ = tenure.writer().set_quorum(std::move(quorum));
    ticket_epoch_ = term.epoch();
  }
  return ticket_epoch_ != term.epoch() || tenure.committed(ticket_);
}

std::optional<Steward::Names> Steward::wanted_standbys(Context& context, const Term& term) {
  const Names streaming = choose_standbys(context, [&](const MemberRecord& other) {
    const NodeNote* note = term.note_on(other.name());
    return other.following && term.position && other.position->lineage == term.position->lineage &&
           (note == nullptr || !note->lagging);
  });
  if (!streaming.empty()) return streaming;
  const Names recorded = term.quorum ? term.quorum->standbys : Names{};
  if (context.traits().synchronous == config::Synchronous::always) return recorded;
  // A standby whose sidecar is away may well go on confirming.
  return recorded.empty() || commits_are_stuck(context) ? std::nullopt : std::optional(recorded);
}

void Steward::watch_confirmations(Context& context, bool serving) {
  const Observation& seen = context.service.seen();
  const bool moved = std::exchange(confirmed_, seen.confirmed) < seen.confirmed;
  const bool owed =
      serving && seen.role == ServiceRole::active && seen.position && seen.confirmed < seen.position->offset;
  if (owed && !moved) {
    unconfirmed_since_ = unconfirmed_since_.value_or(context.turn.now());
    return;
  }
  unconfirmed_since_.reset();
  last_look_ = {};
  stuck_ = false;
}

// The standbys also fall silent when the primary dies, and a record that it is alone would then bar them all.
// So the primary must answer once more after the wait.
bool Steward::commits_are_stuck(Context& context) {
  if (!unconfirmed_since_ || !context.turn.reached(*unconfirmed_since_ + kLongestStall)) return false;
  if (const auto looked = last_look_.take()) stuck_ = looked->ok;
  if (!stuck_ && !last_look_) last_look_ = context.service.look(context.turn);
  return stuck_;
}

void Steward::collect(Context& context, Tenure* serving) {
  const std::optional<ActionFinished> finished = tending_.take();
  if (!finished) return;
  due_at_ = context.turn.now() + (finished->ok ? kTendingInterval : Duration::zero());
  finished->ok ? retry_.reset() : retry_.failed(context.turn.now());
  if (!finished->ok || !asked_.active || serving == nullptr || serving->term().epoch() != epoch_) return;
  const Term& term = serving->term();
  if (!term.quorum) return;

  const Quorum settled{.primary = term.quorum->primary,
                       .generation = generation_of(term.position),
                       .standbys = asked_.synchronous.value_or(Names{}),
                       .covered = asked_.synchronous.has_value()};
  if (term.quorum != settled) serving->writer().set_quorum(settled);
  const bool alone = !settled.covered && term.roster.size() > 1;
  if (std::exchange(said_alone_, alone) == alone || (!alone && settled.standbys.empty())) return;
  context.turn.announce(alone ? Reason{Why::acknowledging_alone}
                              : Reason{Why::synchronous_again, settled.standbys.front()});
}

std::vector<Keep> Steward::keeps(const Context& context) {
  const std::optional<Position>& own = context.service.seen().position;
  const Names& roster = context.history().roster;
  std::set<std::string> names(roster.begin(), roster.end());
  for (const MemberRecord* other : context.others()) names.insert(other->name());
  names.erase(context.self.name());

  // A node keeps its own log too, from the last checkpoint that all have, in case it must be rewound.
  std::vector<Keep> keeps{{context.self.name(), own ? own->offset : 0}};
  for (const std::string& name : names) {
    const MemberRecord* member = context.view.member(name);
    if (member != nullptr) absent_since_.erase(name);
    const Instant now = context.turn.now();
    if (member == nullptr && now > absent_since_.try_emplace(name, now).first->second + kLongestKeptAbsence)
      continue;
    const bool known = member != nullptr && member->position && own;
    keeps.push_back({name, known ? shared_offset(*member->position, *own).value_or(0) : 0,
                     known && member->following && is_promotable(*member)});
    if (known) keeps.front().held = std::min(keeps.front().held, keeps.back().held);
  }
  return keeps;
}

}  // namespace tanist::controller
