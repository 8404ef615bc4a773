#include "controller/failover/report/history_builder.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {
namespace {

// Causes and evidence quote the output of hooks.
constexpr std::size_t kLongestQuote = 400;

std::string cause_of_vacancy(const Context& context) {
  const Breadcrumb* victim = context.unfenced();
  if (context.cluster_is_new()) return "the cluster is new";
  if (victim == nullptr) return "the lock was free";
  if (victim->restored) return "the ensemble lost its record of the cluster";
  return fmt::format(
      fmt::runtime(context.view.lock.exists() ? "{} did not renew its lease"
                                              : "{} lost the lock, with no demotion confirmed"),
      victim->holder.node);
}

}  // namespace

void count_time(HistoryEntry& change, std::string_view phase, Duration spent) {
  std::vector<TimedPhase>& phases = change.phases;
  const auto known = std::ranges::find(phases, phase, &TimedPhase::name);
  (known != phases.end() ? *known : phases.emplace_back(TimedPhase{std::string(phase)})).spent += spent;
}

void note_cause(HistoryEntry& change, Why why, const std::string& cause) {
  if (!change.cause.empty()) return;
  change.code = code_of(why);
  change.cause = cause.substr(0, kLongestQuote);
}

void note_claim(const Context& context, HistoryEntry& change) {
  note_cause(change, context.view.lock.exists() ? Why::claiming_silent_lock : Why::claiming_free_lock,
             cause_of_vacancy(context));
  count_time(change, "wait", context.turn.now() - context.view.term.seen_at());
}

void note_fencer(HistoryEntry& change, std::string fencer, const std::string& evidence) {
  change.fencer = std::move(fencer);
  change.evidence = evidence.substr(0, kLongestQuote);
}

void note_data_left(const Context& context, const Term& term, HistoryEntry& change) {
  change.left_behind.reset();
  change.at_least = false;
  const std::optional<std::int64_t> held = share_of(term, context.position);
  if (!held) return;
  std::int64_t last = term.position->offset;
  bool exact = term.closed;
  // An old active that still answers knows of the writes since its last renewal, unless it has restarted.
  const MemberRecord* old =
      term.last_active == context.self.name() ? &context.self : context.view.member(term.last_active);
  if (old != nullptr && old->position && old->position->lineage == term.position->lineage) {
    last = std::max(last, old->position->offset);
    const bool fresh = old == &context.self || old->answered == term.tenure;
    exact |= fresh && term.last && !old->instance.empty() && old->instance == term.last->instance;
  }
  const std::int64_t lost = shortfall(*held, last);
  if (exact || lost > 0) change.left_behind = lost;
  change.at_least = !exact && lost > 0;
}

void record_succession(Context& context, HistoryEntry change, const std::string& from, Epoch epoch) {
  const std::string& name = context.self.name();
  const bool moved = !from.empty() && from != name;
  change.kind = !moved ? "promotion" : change.to == name ? "handover" : "failover";
  change.epoch = epoch;
  if (!from.empty()) change.from = from;
  change.to = name;
  context.chronicle.add(context.turn, context.self.identity, std::move(change));
}

bool loses_history(const Context& context, const Term& term) {
  return term.position && term.position->offset > 0 && !rank_nodes(context, term).estimate(context.self);
}

void record_lost_history(Context& context, const std::string& from, Epoch epoch) {
  const Reason reason{Why::data_lost, from};
  context.turn.announce(reason);
  context.record(reason, {.kind = "discard", .epoch = epoch, .from = from, .to = context.self.name()});
}

void record_kill(Context& context, const Killed& killed) {
  const bool lapsed = killed.warrant == KillWarrant::lease_lapsing;
  const Reason reason{.why = lapsed ? Why::killed_at_lapse : Why::killed_for_successor,
                      .detail = killed.cause.substr(0, kLongestQuote)};
  context.turn.announce(reason);
  context.record(reason, {.kind = "kill", .epoch = killed.epoch, .from = context.self.name()});
}

void StrayWatch::advance(Context& context) {
  const LocalService& service = context.service;
  const Instant now = context.turn.now();
  if (!since_ && service.demoting() && !service.armed() && service.seen().role == ServiceRole::active)
    since_ = now;
  if (!since_ || service.may_be_active()) return;
  context.record({Why::demoting_stray},
                 {.kind = "drift",
                  .epoch = context.history().epoch(),
                  .from = context.self.name(),
                  .cause = "the service was active without the lock, and has been demoted",
                  .phases = {{"demote", now - *since_}}});
  since_.reset();
}

}  // namespace tanist::controller
