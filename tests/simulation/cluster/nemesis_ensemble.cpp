// The faults of the network and of the ensemble.
#include <algorithm>

#include "controller/failover/store/paths.h"
#include "tests/simulation/cluster/nemesis.h"

namespace tanist::simulation {

HostId Nemesis::any_host() {
  const std::vector<HostId> hosts = cluster_.hosts();
  return hosts[random_.below(hosts.size())];
}

SimulatedMember& Nemesis::any_member() {
  SimulatedEnsemble& ensemble = cluster_.ensemble();
  if (ensemble.leader() != nullptr && random_.chance(0.4)) return *ensemble.leader();
  return ensemble.members()[random_.below(ensemble.members().size())];
}

// A host that has a node loses power only as a whole.
SimulatedMember::Stop Nemesis::any_stop(const SimulatedMember& member) {
  const bool power = cluster_.node_on(member.id()) == nullptr && random_.chance(0.6);
  return power ? SimulatedMember::Stop::power_cut : SimulatedMember::Stop::kill;
}

void Nemesis::repair(Node& /*victim*/) {
  record("the network, the disks and the hooks are back to normal");
  ++partition_;
  network_.heal();
  network_.set_delay(100us, 500us);
  for (SimulatedMember& member : cluster_.ensemble().members()) member.set_disk_delay(200us, 2ms);
  for (Node& node : cluster_.nodes()) {
    node.machine.ailments = {};
    node.machine.service.habits = {};
    node.machine.mishaps = nullptr;
  }
}

void Nemesis::partitioned() {
  scheduler_.after(2 * a_while(), [this, partition = ++partition_] {
    if (partition != partition_) return;
    record("the network heals");
    network_.heal();
  });
}

void Nemesis::isolate(Node& victim) {
  if (random_.chance(0.7)) network_.heal();
  cluster_.isolate(random_.chance(0.7) ? victim.machine.host : any_host());
  partitioned();
}

void Nemesis::split(Node& victim) {
  const HostId host = victim.machine.host;
  const HostId partner = any_host();
  network_.heal();
  for (const HostId other : cluster_.hosts()) {
    if (other == host || other == partner) continue;
    network_.cut_both_ways(host, other);
    network_.cut_both_ways(partner, other);
  }
  record(fmt::format("hosts {} and {} alone are cut off from the rest", host, partner));
  partitioned();
}

void Nemesis::cut_one_link(Node& victim) {
  const HostId host = random_.chance(0.5) ? victim.machine.host : any_host();
  const HostId other = any_host();
  if (host == other) return;
  network_.cut_both_ways(host, other);
  record(fmt::format("hosts {} and {} cannot reach each other", host, other));
  partitioned();
}

void Nemesis::cut_one_way(Node& victim) {
  const HostId host = random_.chance(0.5) ? victim.machine.host : any_host();
  const bool deaf = random_.chance(0.5);
  for (const HostId other : cluster_.hosts()) {
    if (other == host || random_.chance(0.2)) continue;
    const auto [from, to] = deaf ? std::pair(other, host) : std::pair(host, other);
    network_.cut(from, to);
    record(fmt::format("nothing gets from host {} to host {}", from, to));
  }
  partitioned();
}

void Nemesis::reset_connection(Node& victim) {
  const HostId host = random_.chance(0.5) ? victim.machine.host : any_host();
  record(fmt::format("a connection of host {} is reset", host));
  network_.reset_a_connection(host);
}

void Nemesis::lose_messages(Node& /*victim*/) {
  any_node().machine.mishaps = [this](const wire::Request& request) {
    if (!random_.chance(std::holds_alternative<wire::Multi>(request) ? 0.2 : 0.01)) return Mishap::none;
    return random_.chance(0.5) ? Mishap::request_lost : Mishap::reply_lost;
  };
}

void Nemesis::slow_network(Node& /*victim*/) {
  const Duration most = 1ms + a_while() / 20;
  record(fmt::format("the network takes up to {}ms", to_millis(most)));
  network_.set_delay(100us, most);
}

void Nemesis::crash_member(Node& /*victim*/) {
  SimulatedMember& member = any_member();
  random_.chance(0.5) ? member.stop(any_stop(member)) : member.stop_while_writing(any_stop(member));
}

void Nemesis::pause_member(Node& /*victim*/) { any_member().pause_for(a_while()); }
void Nemesis::fail_disk(Node& /*victim*/) { any_member().fail_a_write(); }

void Nemesis::slow_disk(Node& /*victim*/) {
  SimulatedMember& member = any_member();
  const Duration most = a_while() / 2;
  record(fmt::format("the disk of member {} takes up to {}ms", member.id(), to_millis(most)));
  member.set_disk_delay(200us, most);
}

void Nemesis::lose_member_data(Node& /*victim*/) {
  SimulatedMember& member = any_member();
  if (!member.running() || !cluster_.ensemble().checker().others_are_sound(member.id())) return;
  member.stop(SimulatedMember::Stop::kill);
  random_.chance(0.5) ? member.wipe() : member.start_damaged();
}

// For long enough, at times, that the sidecars give up their sessions.
void Nemesis::lose_ensemble(Node& victim) {
  const Duration span = 3 * a_while();
  if (cluster_.plan().placement == ClusterPlan::Placement::apart && random_.chance(0.7)) {
    for (Node& node : cluster_.nodes()) {
      if (&node == &victim || random_.chance(0.5)) cluster_.cut_from_ensemble(node.machine.host);
    }
    if (random_.chance(0.4)) return;  // Until another fault heals the network.
    return partitioned();
  }
  const bool pause = random_.chance(0.5);
  for (SimulatedMember& member : cluster_.ensemble().members())
    pause ? member.pause_for(span) : member.stop(any_stop(member));
}

// A renewal is on its way, and arrives only after another node has taken the lock.
void Nemesis::delay_renewal(Node& victim) {
  for (const HostId other : cluster_.hosts()) {
    if (other != victim.machine.host) network_.cut(victim.machine.host, other);
  }
  record(fmt::format("nothing leaves host {} for a moment", victim.machine.host));
  const int partition = ++partition_;
  scheduler_.after(lease_ / 10, [this] {
    if (!healed_) cluster_.delete_by_hand(controller::Paths(cluster_.plan().settings.cluster).lock);
  });
  scheduler_.after(random_.between(lease_ / 8, lease_ / 5), [this, partition] {
    if (partition == partition_) network_.heal();
  });
}

// The active lives on pledges while the others still have the ensemble, and is then slow to demote.
void Nemesis::outlast_pledges(Node& victim) {
  if (cluster_.active() != &victim || std::exchange(living_on_pledges_, true)) return;
  victim.machine.ailments.demote = Mischief::late;
  cluster_.cut_from_ensemble(victim.machine.host);
  scheduler_.after(random_.between(lease_, 3 * lease_), [this, &victim] {
    if (!healed_) cluster_.isolate(victim.machine.host);
  });
}

// The documented exception: after a wipe, a node that the active does not know cannot learn of its failsafe.
bool Nemesis::may_erase_history() {
  const std::deque<Node>& nodes = cluster_.nodes();
  if (host_replaced_) return false;
  history_erased_ = true;
  return !cluster_.plan().settings.failover.failsafe || std::ranges::all_of(nodes, [&](const Node& node) {
    return node.machine.persisted && node.machine.persisted->known_nodes.size() == nodes.size();
  });
}

void Nemesis::wipe_ensemble(Node& /*victim*/) {
  if (!random_.chance(0.4) || !may_erase_history()) return;
  free_the_choice();
  cluster_.wipe_ensemble();
}

void Nemesis::delete_znode(Node& /*victim*/) {
  const controller::Paths paths(cluster_.plan().settings.cluster);
  const std::uint64_t which = random_.below(4);
  if (random_.chance(0.1) && may_erase_history()) {
    free_the_choice();
    cluster_.delete_by_hand(paths.state);
  }
  if (which <= 1) cluster_.delete_by_hand(paths.breadcrumb);
  if (which >= 1) cluster_.delete_by_hand(paths.lock);
}

}  // namespace tanist::simulation
