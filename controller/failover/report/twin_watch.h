#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/state_file_writer.h"

namespace tanist::controller {

// A timeline is known only by its number and its fork. So a standby that is promoted by hand where another
// node was promoted would pass for that node's follower, and its stray writes for the cluster's.
class TwinWatch {
 public:
  TwinWatch(const Facts& facts, StateFileWriter& state_file);

  // The service's position, in which such a twin has a name of its own.
  std::optional<Position> advance();

 private:
  void note_stray_lineage();
  void rename_if_twin(std::string& lineage, std::optional<std::int64_t> generation);
  [[nodiscard]] bool lists(const std::string& lineage) const;
  [[nodiscard]] std::string own_name(const std::string& lineage) const;
  [[nodiscard]] bool is_anothers(const std::string& lineage, std::optional<std::int64_t> generation) const;

  const Facts& facts_;
  StateFileWriter& state_file_;
  std::vector<std::string> stray_lineages_;  // A position names only its own and its parent.
};

}  // namespace tanist::controller
