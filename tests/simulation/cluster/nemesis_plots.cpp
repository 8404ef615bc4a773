// Sequences of faults that are too long to come up by chance. Each begins with a cluster in good order.
#include <array>

#include "tests/simulation/cluster/nemesis.h"

namespace tanist::simulation {

void Nemesis::run_a_plot() {
  constexpr std::array kPlots{&Nemesis::strand_standbys, &Nemesis::strand_standbys,
                              &Nemesis::stop_stubborn_under_pause, &Nemesis::lose_guard_on_hung_disk};
  (this->*kPlots.at(random_.below(kPlots.size())))(*cluster_.active());
}

// The active goes on alone until writes that only it holds are guaranteed, and is then lost for a while.
void Nemesis::strand_standbys(Node& active) {
  const config::Settings& settings = cluster_.plan().settings;
  const bool silently = random_.chance(0.5);
  record(silently ? "every replica silently stops replicating" : "no replica can log in");
  for (Node& node : cluster_.nodes()) {
    if (&node == &active) continue;
    (silently ? node.machine.ailments.replication_stalls : node.machine.service.habits.link_broken) = true;
  }
  cluster_.run_for(settings.failover.max_delay + 2 * settings.health.interval + lease_);
  random_.chance(0.5) ? active.lose_power() : active.crash_service();
  cluster_.run_for(2 * lease_);
}

void Nemesis::stop_stubborn_under_pause(Node& active) {
  pause_or_resume(active);
  cluster_.run_for(lease_ / 4);
  pin_paused_active();
  active.machine.record("(demote hooks fail)");
  active.machine.ailments.demote = Mischief::fail;
  active.terminate_sidecar();
  cluster_.run_for(lease_ / 2);
}

void Nemesis::lose_guard_on_hung_disk(Node& active) {
  active.hang_disk(3 * lease_);
  kill_guard(active);
  cluster_.run_for(random_.between(0s, lease_ / 2));
  cluster_.isolate(active.machine.host);
  cluster_.run_for(3 * lease_ / 2);
  partitioned();
}

}  // namespace tanist::simulation
