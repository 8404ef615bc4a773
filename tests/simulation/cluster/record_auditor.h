#pragma once

#include <string>
#include <utility>

#include "tests/simulation/cluster/machine.h"

namespace tanist::simulation {

// Some steps are safe only once the ensemble has recorded them. The window between the two is so short that
// faults seldom hit it, so this checks the order itself.
class RecordAuditor {
 public:
  explicit RecordAuditor(const Machine& machine) : machine_(machine) {}

  void on_action(const controller::RunAction& action) const;

 private:
  const Machine& machine_;
};

}  // namespace tanist::simulation
