#pragma once

#include <cstdint>

#include "controller/failover/facts/facts.h"
#include "controller/failover/store/znode_write.h"

namespace tanist::controller {

// `tanist fence --confirm`. It records the operator's word that the old active is down, which
// phases/fence_run then takes in place of a fencer's.
class VouchRequests {
 public:
  VouchRequests(const Facts& facts, Step& step) : facts_(facts), step_(step) {}

  void add(std::uint64_t id, const VouchRequest& request);
  void advance();

 private:
  const Facts& facts_;
  Step& step_;
  std::uint64_t id_ = 0;
  ZnodeWrite write_;
};

}  // namespace tanist::controller
