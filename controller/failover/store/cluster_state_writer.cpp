#include "controller/failover/store/cluster_state_writer.h"

#include <algorithm>
#include <utility>

#include "controller/model/positions.h"
#include "support/assert.h"

namespace tanist::controller {
namespace {

// Each renewal carries both lists.
constexpr std::size_t kLongestRoster = 64;
constexpr std::size_t kMostAncestors = 8;

void limit_to(std::optional<std::int64_t>& offset, std::optional<std::int64_t> limit) {
  offset = offset && limit ? std::min(offset, limit) : std::nullopt;
}

}  // namespace

TermWriter::TermWriter(Term found, std::string tenure)
    : term_(std::move(found)), checked_epoch_(term_.epoch()), checked_id_(term_.cluster_id) {
  term_.tenure = std::move(tenure);
  term_.serving = false;
  term_.successor.clear();
  term_.drained = false;
  term_.poll.reset();
  // Anybody may have written the znode, and our assertions are only for our own mistakes.
  std::ranges::sort(term_.roster);
  std::erase_if(term_.notes, [&](const NodeNote& note) { return !term_.lists(note.node); });
  check();
}

void TermWriter::mark_fenced(const Breadcrumb& victim) {
  TANIST_ASSERT(!promoted_);
  // A breadcrumb that the term does not know must not lower the next epoch.
  if (victim.epoch > term_.epoch()) term_.last = victim;
  term_.released = true;
  check();
}

void TermWriter::mark_stuck() {
  if (!term_.last || term_.released) return;
  term_.last->stuck = true;
  if (promoted_) breadcrumb_ = flush();
}

Ticket TermWriter::open_poll(Poll poll) {
  term_.poll = std::move(poll);
  return flush();
}

void TermWriter::close_poll() { term_.poll.reset(); }

void TermWriter::pass_to(std::string successor) {
  TANIST_ASSERT(!promoted_ && (!term_.last || term_.released));
  term_.successor = std::move(successor);
  check();
}

void TermWriter::forget_nodes() {
  TANIST_ASSERT(!promoted_);
  term_.roster.clear();
  term_.notes.clear();
}

Ticket TermWriter::begin_promotion(PromotionPlan plan, const std::string& founder) {
  TANIST_ASSERT(promoted_ || !term_.last || term_.released);
  TANIST_ASSERT(plan.breadcrumb.epoch > term_.epoch() && plan.generation >= term_.generation);
  promoted_ = true;
  term_.last = std::move(plan.breadcrumb);
  term_.generation = plan.generation;
  term_.quorum = std::move(plan.quorum);
  if (term_.cluster_id.empty()) term_.cluster_id = founder;
  term_.released = term_.serving = term_.closed = false;
  term_.poll.reset();
  for (NodeNote& note : term_.notes) {
    if (note.node == term_.last->holder.node) note.demoted_instance.clear();
  }
  check();
  return breadcrumb_ = flush();
}

HistoryEntry TermWriter::begin_serving(const std::optional<Position>& position) {
  TANIST_ASSERT(promoted_ && !term_.serving && !term_.released);
  term_.serving = true;
  term_.planned = false;
  term_.last_active = term_.last->holder.node;
  if (position) move_position(*position, share_of(term_, position));
  flush();
  check();
  return std::exchange(term_.change, std::nullopt).value_or(HistoryEntry{});
}

void TermWriter::advance_position(const Position& position) {
  TANIST_ASSERT(term_.serving && !has_fallen(position, term_.position));
  if (term_.position && term_.position->lineage == position.lineage) {
    term_.position = position;
    return;
  }
  // One run of one server has renamed its lineage, as Redis does when it gets its first replica.
  move_position(position, term_.position ? std::optional(term_.position->offset) : std::nullopt);
  flush();
}

// `shared` is how much of the history so far the new position holds, if it descends from that at all.
void TermWriter::move_position(const Position& position, std::optional<std::int64_t> shared) {
  std::vector<Ancestor>& ancestors = term_.ancestors;
  if (!shared) {
    ancestors.clear();
  } else if (const Position& old = *term_.position; old.lineage != position.lineage) {
    if (!old.parent.empty() && std::ranges::count(ancestors, old.parent, &Ancestor::lineage) == 0)
      ancestors.insert(ancestors.begin(), {old.parent, old.branch});
    ancestors.insert(ancestors.begin(), {old.lineage, *shared});
    ancestors.resize(std::min(ancestors.size(), kMostAncestors));
    for (Ancestor& ancestor : ancestors) ancestor.end = std::min(ancestor.end, *shared);
  }
  for (NodeNote& note : term_.notes) {
    limit_to(note.held, shared);
    limit_to(note.ceiling, shared);
  }
  if (!shared) term_.archived.reset();
  if (term_.archived) term_.archived->offset = std::min(term_.archived->offset, *shared);
  term_.position = position;
}

void TermWriter::amend_breadcrumb(Breadcrumb breadcrumb) {
  TANIST_ASSERT(promoted_ && breadcrumb.holder == term_.last->holder && breadcrumb.epoch == term_.epoch());
  if (breadcrumb == *term_.last) return;
  term_.last = std::move(breadcrumb);
  breadcrumb_ = flush();
}

void TermWriter::note_node(NodeNote note) {
  TANIST_ASSERT(term_.serving);
  if (!term_.lists(note.node)) {
    if (term_.roster.size() >= kLongestRoster) return;
    term_.roster.insert(std::ranges::lower_bound(term_.roster, note.node), note.node);
  }
  const auto known = std::ranges::find(term_.notes, note.node, &NodeNote::node);
  if (known == term_.notes.end() || known->lagging != note.lagging) flush();
  (known != term_.notes.end() ? *known : term_.notes.emplace_back()) = std::move(note);
  check();
}

Ticket TermWriter::set_quorum(std::optional<Quorum> quorum) {
  TANIST_ASSERT(term_.serving && (!quorum || std::ranges::is_sorted(quorum->standbys)));
  term_.quorum = std::move(quorum);
  return flush();
}

void TermWriter::note_archived(const std::optional<Position>& archived) {
  TANIST_ASSERT(term_.serving);
  if (!archived) return term_.archived.reset();
  const std::optional<std::int64_t> shared = share_of(term_, archived);
  if (!shared) return;
  const Position known = term_.archived.value_or(Position{});
  term_.archived = {.offset = std::max(known.offset, std::min(*shared, term_.position->offset)),
                    .generation = std::max(known.generation, archived->generation)};
}

Ticket TermWriter::begin_drain() {
  TANIST_ASSERT(term_.serving);
  term_.planned = true;
  return flush();
}

void TermWriter::cancel_drain() {
  TANIST_ASSERT(term_.serving && !term_.closed);
  if (std::exchange(term_.planned, false)) flush();
}

void TermWriter::end_drain(const std::optional<Position>& final_position) {
  TANIST_ASSERT(term_.serving && term_.planned);
  if (!final_position) return;
  TANIST_ASSERT(has_reached(final_position, term_.position));
  term_.position = final_position;
  term_.closed = true;
}

void TermWriter::mark_demoted(const std::optional<Position>& position, std::string successor, bool lossless) {
  TANIST_ASSERT(promoted_);
  const bool continues = term_.serving && position && term_.position &&
                         position->lineage == term_.position->lineage &&
                         !has_fallen(position, term_.position);
  // After a drain, the position moves only by what replication itself sends.
  if (continues && !lossless) {
    term_.position = position;
    term_.closed = true;
  }
  term_.serving = false;
  term_.released = true;
  term_.successor = std::move(successor);
  term_.drained = lossless;
  // From here on, to hold the final position is proof enough.
  if (lossless && term_.quorum && term_.position) {
    term_.quorum = Quorum{.primary = term_.quorum->primary,
                          .generation = term_.position->generation + 1,
                          .covered = true,
                          .floor = term_.position};
  }
  check();
}

Ticket TermWriter::release() {
  term_.serving = false;
  term_.poll.reset();
  check();
  return flush();
}

void TermWriter::check() {
  const Term& term = term_;
  TANIST_ASSERT(term.epoch() >= checked_epoch_ && (checked_id_.empty() || term.cluster_id == checked_id_));
  checked_epoch_ = term.epoch();
  checked_id_ = term.cluster_id;
  TANIST_ASSERT(!term.serving || (promoted_ && !term.released && term.successor.empty() &&
                                  term.last_active == term.last->holder.node));
  TANIST_ASSERT(!term.drained || (term.planned && term.released && !term.successor.empty()));
  TANIST_ASSERT(std::ranges::is_sorted(term.roster));
  TANIST_ASSERT(std::ranges::all_of(term.notes, [&](const NodeNote& note) { return term.lists(note.node); }));
}

}  // namespace tanist::controller
