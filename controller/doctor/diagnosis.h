#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/doctor/checkup.h"
#include "controller/doctor/quorum.h"

namespace tanist::controller {

// What the nodes and the ensemble's members said when they were asked.
struct Survey {
  EnsembleState ensemble;
  std::map<std::string, Checkup> checkups;      // By node, this one included.
  std::map<std::string, std::string> silences;  // Why a node gave none, as a clause.
};

// How long one kind of fault keeps the service down, if each step takes as long as it may.
struct Outage {
  struct Step {
    std::string name;
    Duration limit{};
  };

  std::string fault;
  std::vector<Step> steps;

  [[nodiscard]] Duration total() const;
};

// What the loss of the active could take with it. What is absent is not known.
struct Loss {
  std::optional<std::int64_t> lag;  // The successor's, just now.
  std::string unit;                 // "bytes", or empty for a hook's own.
  std::optional<Duration> window;   // No older write is lost. Zero when none is.
};

// Whether a standby would take over unaided if the active, or its whole host, were lost now.
struct Diagnosis {
  std::optional<std::string> successor;  // Set exactly when one would.
  std::string summary;
  std::vector<Finding> findings;
  std::vector<Outage> outages;  // Empty with no successor.
  Loss loss;

  [[nodiscard]] Duration worst_outage() const;
};

Diagnosis diagnose(const StatusSnapshot& snapshot, const Survey& survey, Instant now);

}  // namespace tanist::controller
