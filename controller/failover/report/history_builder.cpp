#include "controller/failover/report/history_builder.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/failover/election/eligibility.h"

namespace tanist::controller {
namespace {

// Causes and evidence quote the output of hooks.
constexpr std::size_t kLongestQuote = 400;

std::string cause_of_vacancy(const Facts& facts) {
  const Breadcrumb* victim = facts.unfenced();
  if (facts.cluster_is_new()) return "the cluster is new";
  if (victim == nullptr) return "the lock was free";
  if (victim->restored) return "the ensemble lost its record of the cluster";
  return fmt::format(fmt::runtime(facts.view.lock.exists() ? "{} did not renew its lease"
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

void note_claim(const Facts& facts, HistoryEntry& change) {
  note_cause(change, facts.view.lock.exists() ? Why::claiming_silent_lock : Why::claiming_free_lock,
             cause_of_vacancy(facts));
  count_time(change, "wait", facts.now - facts.view.state.seen_at());
}

void note_fencer(HistoryEntry& change, std::string fencer, const std::string& evidence) {
  change.fencer = std::move(fencer);
  change.evidence = evidence.substr(0, kLongestQuote);
}

void note_data_left(const Facts& facts, const ClusterState& state, HistoryEntry& change) {
  change.left_behind.reset();
  change.at_least = false;
  const std::optional<std::int64_t> held = share_of(state, facts.position);
  if (!held) return;
  std::int64_t last = state.position->offset;
  bool exact = state.closed;
  // An old active that still answers knows of the writes since its last renewal, unless it has restarted.
  const NodeRecord* old =
      state.last_active == facts.self.name() ? &facts.self : facts.view.node(state.last_active);
  if (old != nullptr && old->position && old->position->lineage == state.position->lineage) {
    last = std::max(last, old->position->offset);
    const bool fresh = old == &facts.self || old->answered == state.claim_id;
    exact |= fresh && state.last && !old->instance.empty() && old->instance == state.last->instance;
  }
  const std::int64_t lost = shortfall(*held, last);
  if (exact || lost > 0) change.left_behind = lost;
  change.at_least = !exact && lost > 0;
}

void record_succession(Reporter& reporter, HistoryEntry change, const std::string& from,
                       const std::string& to, Epoch epoch) {
  const bool moved = !from.empty() && from != to;
  change.kind = !moved ? "promotion" : change.to == to ? "handover" : "failover";
  change.epoch = epoch;
  if (!from.empty()) change.from = from;
  change.to = to;
  reporter.record(std::move(change));
}

bool loses_history(const Facts& facts, const ClusterState& state) {
  return state.position && state.position->offset > 0 && !rank_nodes(facts, state).estimate(facts.self);
}

void record_lost_history(Reporter& reporter, const std::string& from, const std::string& to, Epoch epoch) {
  const Reason reason{Why::data_lost, from};
  reporter.announce_and_record(reason, {.kind = "discard", .epoch = epoch, .from = from, .to = to});
}

void record_kill(Reporter& reporter, const std::string& node, const Killed& killed) {
  const bool lapsed = killed.warrant == KillWarrant::lease_lapsing;
  const Reason reason{.why = lapsed ? Why::killed_at_lapse : Why::killed_for_successor,
                      .detail = killed.cause.substr(0, kLongestQuote)};
  reporter.announce_and_record(reason, {.kind = "kill", .epoch = killed.epoch, .from = node});
}

void StrayWatch::advance() {
  const LocalService& service = facts_.service;
  const Instant now = facts_.now;
  if (!since_ && service.demoting() && !service.armed() && service.seen().role == ServiceRole::active)
    since_ = now;
  if (!since_ || service.may_be_active()) return;
  reporter_.record({Why::demoting_stray},
                   {.kind = "drift",
                    .epoch = facts_.cluster_state().epoch(),
                    .from = facts_.self.name(),
                    .cause = "the service was active without the lock, and has been demoted",
                    .phases = {{"demote", now - *since_}}});
  since_.reset();
}

}  // namespace tanist::controller
