#pragma once

#include "controller/doctor/diagnosis.h"
#include "tests/simulation/cluster/simulated_cluster.h"

namespace tanist::simulation {

// What `tanist doctor` would say at this node.
controller::Diagnosis ask_doctor(SimulatedCluster& cluster, const Node& asked);

// Gives a cluster that is in order some bad habits, and asks the doctor. If that says Ready, it takes the
// active away, and throws Violation unless a successor serves within the stated time and loss.
void run_drill(Scheduler& scheduler, SimulatedCluster& cluster);

}  // namespace tanist::simulation
