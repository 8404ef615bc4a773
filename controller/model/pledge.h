#pragma once

#include <string>

#include "controller/model/observation.h"
#include "support/endpoint.h"

namespace tanist::controller {

// In failsafe mode, an active's request that one other node not take over for a lease.
struct PledgeRequest {
  // Who is asked, so that another sidecar at the same address cannot answer for it.
  std::string node;
  Endpoint address;
  std::string installation_id;
  // Who asks.
  std::string active;
  std::string claim_id;
  Epoch epoch{};
};

struct PledgeAnswer {
  bool given = false;
  std::string cause;  // Why not, as a clause.
};

}  // namespace tanist::controller
