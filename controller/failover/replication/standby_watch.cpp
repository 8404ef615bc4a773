#include "controller/failover/replication/standby_watch.h"

#include <algorithm>

namespace tanist::controller {
namespace {

// Enough for a replica to connect again, and for its sidecar to see that.
constexpr Duration kLongestBreak = 2s;
constexpr Duration kAbsentProbeInterval = 250ms;
// After this long, the address of a host that is gone may have been given to another.
constexpr Duration kLongestAbsence = 30min;

// A standby's lag says nothing against it while the active itself may have failed.
bool active_answers(const Context& context) { return context.service.seen().position.has_value(); }

}  // namespace

void StandbyWatch::advance(Context& context, TermWriter& writer) {
  const Term& term = writer.term();
  if (active_answers(context))
    meter_.sample(context.turn.now(), *term.position, context.settings->failover.max_delay);

  const auto update = [&](const std::string& node, const MemberRecord* member) {
    const NodeNote* known = term.note_on(node);
    NodeNote note = known != nullptr ? *known : NodeNote{.node = node};
    if (member == nullptr) {
      judge_absent(context, term, note);
    } else {
      if (known == nullptr) note.lagging = member->replicating == false && member != &context.self;
      judge_present(context, term, *member, note);
    }
    if (known == nullptr || note != *known) writer.note_node(std::move(note));
  };
  update(context.self.name(), &context.self);
  for (const MemberRecord* other : context.others()) update(other->name(), other);
  for (const std::string& node : term.roster) {
    if (node != context.self.name() && context.view.member(node) == nullptr) update(node, nullptr);
  }
}

void StandbyWatch::judge_present(Context& context, const Term& term, const MemberRecord& member,
                                 NodeNote& note) {
  const bool self = &member == &context.self;
  if (std::exchange(note.address, member.identity.address) != note.address || !member.fingerprint.empty())
    note.fingerprint = member.fingerprint;
  note.demoted_instance = member.demoted && !self ? member.instance : "";
  note.ceiling.reset();
  watches_[note.node].answered_at.reset();
  if (!active_answers(context)) {
    watches_[note.node].silent_since.reset();
    return;
  }
  if (const auto held = share_of(term, member.position)) {
    // One that has lost data is behind for longer than the meter can tell.
    note.lagging |= held < note.held;
    note.held = std::min(*held, term.position->offset);
    note.durable = member.durable;
    note.keys = member.keys;
  } else if (member.has_data == false || member.apart) {
    note.held.reset();
  }

  const bool broken = !self && member.replicating == false;
  const Duration allowed = context.settings->failover.max_delay + 2 * member.look_time;
  const std::optional<Instant> behind = self ? std::nullopt : meter_.behind_since(member.position);
  if (silent_for(context.turn, note.node, broken, std::min(kLongestBreak + 2 * member.look_time, allowed)) ||
      member.service == ServiceRole::stopped || (behind && context.turn.reached(*behind + allowed))) {
    note.lagging = true;
  } else if (self || (!broken && meter_.covers(member.position))) {
    note.lagging = false;
  }
}

void StandbyWatch::judge_absent(Context& context, const Term& term, NodeNote& note) {
  keep_demoted(context, term, note);
  if (!active_answers(context)) return;
  note.lagging |= silent_for(context.turn, note.node, true, context.settings->failover.max_delay);
  // Its server may replicate with no sidecar, unless every replica that is attached is accounted for.
  const std::optional<int> attached = context.service.seen().replicas;
  if (!attached || *attached > std::ranges::count(context.others(), true, &MemberRecord::following)) {
    note.ceiling.reset();
  } else if (!note.ceiling) {
    note.ceiling = term.position->offset;
  }
}

void StandbyWatch::keep_demoted(Context& context, const Term& term, NodeNote& note) {
  if (!context.traits().acts_remotely || note.fingerprint.empty()) return;
  Watch& watch = watches_[note.node];
  if (const std::optional<Sighting> outcome = watch.demotion.take()) {
    watch.demoted_at = context.turn.now();
    if (outcome->demoted) {
      const Reason reason{Why::demoted_remotely, note.node};
      context.turn.announce(reason);
      context.record(reason, {.kind = "drift", .epoch = term.epoch(), .from = note.node});
    }
  }
  const auto* result = context.probes.watch(context.turn, note.address, "", kAbsentProbeInterval);
  if (result == nullptr || watch.demotion || result->asked_at <= watch.demoted_at) return;
  const Sighting& found = result->sighting;
  if (watch.answered_at && context.turn.now() > *watch.answered_at + kLongestAbsence)
    return note.fingerprint.clear();
  if (!watch.answered_at || found.fingerprint == note.fingerprint) watch.answered_at = result->answered_at;
  if (result->answered_at < context.turn.now() || found.fingerprint != note.fingerprint ||
      found.instance == context.self.instance) {
    return;
  }
  if (found.role == ServiceRole::standby) {
    note.demoted_instance = found.instance;
  } else if (found.instance == note.demoted_instance) {
    note.fingerprint.clear();  // Promoted by hand with its sidecar stopped, which is how a host is retired.
  } else if (found.role == ServiceRole::active) {
    watch.demotion = context.turn.run(
        CallService{.address = note.address, .timeout = kCallTimeout, .demote = note.fingerprint});
  }
}

bool StandbyWatch::silent_for(Turn& turn, const std::string& node, bool silent, Duration span) {
  std::optional<Instant>& since = watches_[node].silent_since;
  since = silent ? since.value_or(turn.now()) : std::optional<Instant>();
  return since && turn.reached(*since + span);
}

}  // namespace tanist::controller
