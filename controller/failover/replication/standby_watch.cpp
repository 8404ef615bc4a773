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
bool active_answers(const Facts& facts) { return facts.service.seen().position.has_value(); }

}  // namespace

void StandbyWatch::advance(ClusterStateWriter& writer) {
  const ClusterState& state = writer.state();
  if (active_answers(facts_))
    meter_.sample(step_.now(), *state.position, facts_.settings->failover.max_delay);

  const auto update = [&](const std::string& name, const NodeRecord* node) {
    const NodeNote* known = state.note_on(name);
    NodeNote note = known != nullptr ? *known : NodeNote{.node = name};
    if (node == nullptr) {
      judge_absent(state, note);
    } else {
      // A newcomer that shows no sign of keeping up must first catch up.
      const bool unproved = node->replicating == false || (node->tells_position && !node->position);
      if (known == nullptr) note.lagging = unproved && node != &facts_.self;
      judge_present(state, *node, note);
    }
    if (known == nullptr || note != *known) writer.note_node(std::move(note));
  };
  update(facts_.self.name(), &facts_.self);
  for (const NodeRecord* other : facts_.others()) update(other->name(), other);
  for (const std::string& node : state.known_nodes) {
    if (node != facts_.self.name() && facts_.view.node(node) == nullptr) update(node, nullptr);
  }
}

void StandbyWatch::judge_present(const ClusterState& state, const NodeRecord& node, NodeNote& note) {
  const bool self = &node == &facts_.self;
  if (std::exchange(note.address, node.identity.address) != note.address || !node.fingerprint.empty())
    note.fingerprint = node.fingerprint;
  note.demoted_instance = node.demoted && !self ? node.instance : "";
  note.ceiling.reset();
  watches_[note.node].answered_at.reset();
  if (!active_answers(facts_)) {
    watches_[note.node].silent_since.reset();
    return;
  }
  if (const auto held = share_of(state, node.position)) {
    // One that has lost data is behind for longer than the meter can tell.
    note.lagging |= held < note.held;
    note.held = std::min(*held, state.position->offset);
    note.durable = node.durable;
    note.keys = node.keys;
  } else if (node.has_data == false || node.apart) {
    note.held.reset();
  }

  const bool broken = !self && node.replicating == false;
  const Duration allowed = facts_.settings->failover.max_delay + 2 * node.look_time;
  const std::optional<Instant> behind = self ? std::nullopt : meter_.behind_since(node.position);
  if (silent_for(step_, note.node, broken, std::min(kLongestBreak + 2 * node.look_time, allowed)) ||
      node.service == ServiceRole::stopped || (behind && step_.due_or_wake_at(*behind + allowed))) {
    note.lagging = true;
  } else if (self || (!broken && meter_.covers(node.position))) {
    note.lagging = false;
  }
}

void StandbyWatch::judge_absent(const ClusterState& state, NodeNote& note) {
  keep_demoted(state, note);
  if (!active_answers(facts_)) return;
  note.lagging |= silent_for(step_, note.node, true, facts_.settings->failover.max_delay);
  // Its server may replicate with no sidecar, unless every replica that is attached is accounted for.
  const std::optional<int> attached = facts_.service.seen().replicas;
  if (!attached || *attached > std::ranges::count(facts_.others(), true, &NodeRecord::following)) {
    note.ceiling.reset();
  } else if (!note.ceiling) {
    note.ceiling = state.position->offset;
  }
}

void StandbyWatch::keep_demoted(const ClusterState& state, NodeNote& note) {
  if (!facts_.capabilities().acts_remotely || note.fingerprint.empty()) return;
  Watch& watch = watches_[note.node];
  if (const std::optional<Sighting> outcome = watch.demotion.take()) {
    watch.demoted_at = step_.now();
    if (outcome->demoted) {
      const Reason reason{Why::demoted_remotely, note.node};
      reporter_.announce_and_record(reason, {.kind = "drift", .epoch = state.epoch(), .from = note.node});
    }
  }
  const auto* result = probes_.watch(step_, note.address, "", kAbsentProbeInterval);
  if (result == nullptr || watch.demotion || result->asked_at <= watch.demoted_at) return;
  const Sighting& found = result->sighting;
  if (watch.answered_at && step_.now() > *watch.answered_at + kLongestAbsence)
    return note.fingerprint.clear();
  if (!watch.answered_at || found.fingerprint == note.fingerprint) watch.answered_at = result->answered_at;
  if (result->answered_at < step_.now() || found.fingerprint != note.fingerprint ||
      found.instance == facts_.self.instance) {
    return;
  }
  if (found.role == ServiceRole::standby) {
    note.demoted_instance = found.instance;
  } else if (found.instance == note.demoted_instance) {
    note.fingerprint.clear();  // Promoted by hand with its sidecar stopped, which is how a host is retired.
  } else if (found.role == ServiceRole::active) {
    watch.demotion =
        step_.run(CallService{.address = note.address, .timeout = kCallTimeout, .demote = note.fingerprint});
  }
}

bool StandbyWatch::silent_for(Step& step, const std::string& node, bool silent, Duration span) {
  std::optional<Instant>& since = watches_[node].silent_since;
  since = silent ? since.value_or(step.now()) : std::optional<Instant>();
  return since && step.due_or_wake_at(*since + span);
}

}  // namespace tanist::controller
