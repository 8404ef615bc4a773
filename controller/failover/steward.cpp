#include "controller/failover/steward.h"

#include <algorithm>
#include <iterator>
#include <set>

namespace tanist::controller {
namespace {

constexpr Duration kTendingInterval = 5s;
// After this, a node that is away may no longer fill the others' disks.
constexpr Duration kLongestKeptAbsence = 30min;

std::int64_t generation_of(const std::optional<Position>& position) {
  return position ? position->generation : 0;
}

// A commit that only a node of priority 0 holds would stop a failover, so such nodes are the last resort.
template <typename Fit>
std::vector<std::string> choose_standbys(const Context& context, Fit fit) {
  std::vector<std::string> promotable;
  std::vector<std::string> all;
  for (const MemberRecord* other : context.others()) {
    if (!other->position || !fit(*other)) continue;
    all.push_back(other->name());
    if (other->priority > 0) promotable.push_back(other->name());
  }
  return promotable.empty() ? all : promotable;
}

std::vector<std::string> wanted_standbys(const Context& context, const Term& term) {
  const std::vector<std::string> streaming = choose_standbys(context, [&](const MemberRecord& other) {
    return other.following && term.position && other.position->lineage == term.position->lineage;
  });
  return streaming.empty() ? term.quorum->standbys : streaming;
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
  const bool branches = context.service.seen().role != ServiceRole::active;
  if (branches) ++plan.generation;
  if (!context.traits().synchronous) return plan;

  // A diverged standby would report a position that it holds on another lineage.
  const auto fit = [&](const MemberRecord& other) {
    const bool deposed = term.last && term.last->holder.node == other.name();
    return other.willing && !deposed && has_reached(own, other.position);
  };
  // What a running primary has acknowledged so far may be on no standby.
  plan.quorum = Quorum{.primary = context.self.name(),
                       .generation = branches ? plan.generation : generation_of(own),
                       .standbys = choose_standbys(context, fit),
                       .covered = branches && own,
                       .floor = own};
  return plan;
}

RunAction promotion_of(const Term& term) {
  RunAction promotion{.action = Action::promote, .epoch = term.epoch()};
  promotion.arrangement.generation = term.generation;
  if (term.quorum) promotion.arrangement.synchronous = term.quorum->standbys;
  return promotion;
}

void Steward::advance(Context& context, Tenure* serving) {
  if (!context.traits().runs_server) return;
  collect(context, serving);
  if (tending_ || !context.view.settled() || (serving == nullptr && !context.self.following)) return;

  const Epoch epoch = serving != nullptr ? serving->term().epoch() : context.history().epoch();
  Arrangement arrangement{.keeps = keeps(context)};
  if (serving != nullptr && serving->term().quorum) {
    arrangement.synchronous = wanted_standbys(context, serving->term());
    Quorum widened = *serving->term().quorum;
    widened.standbys.clear();
    std::ranges::set_union(serving->term().quorum->standbys, *arrangement.synchronous,
                           std::back_inserter(widened.standbys));
    if (widened != *serving->term().quorum) {
      ticket_ = serving->writer().set_quorum(std::move(widened));
      ticket_epoch_ = epoch;
    }
    if (ticket_epoch_ == epoch && !serving->committed(ticket_)) return;
  }

  Names kept;
  for (const Keep& keep : arrangement.keeps) kept.push_back(keep.node);
  if (epoch != epoch_ || kept != kept_ || arrangement.synchronous != synchronous_) {
    retry_.reset();
  } else if (!retry_.over(context.turn) || !context.turn.reached(due_at_)) {
    return;
  }
  epoch_ = epoch;
  kept_ = std::move(kept);
  synchronous_ = arrangement.synchronous;
  tending_ = context.turn.run(RunAction{.action = Action::tend, .epoch = epoch, .arrangement = arrangement});
}

void Steward::collect(Context& context, Tenure* serving) {
  const std::optional<ActionFinished> finished = tending_.take();
  if (!finished) return;
  due_at_ = context.turn.now() + (finished->ok ? kTendingInterval : Duration::zero());
  finished->ok ? retry_.reset() : retry_.failed(context.turn.now());
  if (!finished->ok || !synchronous_ || serving == nullptr || serving->term().epoch() != epoch_) return;

  const Quorum& quorum = serving->term().quorum.value();
  const Quorum settled{quorum.primary, generation_of(serving->term().position), *synchronous_, true};
  if (quorum != settled) serving->writer().set_quorum(settled);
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
    keeps.push_back({name, known ? shared_offset(*member->position, *own).value_or(0) : 0});
    if (known) keeps.front().held = std::min(keeps.front().held, keeps.back().held);
  }
  return keeps;
}

}  // namespace tanist::controller
