#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "controller/model/observation.h"
#include "support/endpoint.h"

namespace tanist::config {
struct Fencer;
}

namespace tanist::controller {

// The node that a breadcrumb names.
struct FenceTarget {
  std::string node;
  Endpoint address;  // Its service.
  Endpoint status;   // Its sidecar.
};

// Runs one entry of the fencing list, other than lease, within that entry's timeout. Unless it is
// cancelled, exactly one FencerFinished answers it.
struct RunFencer {
  std::uint64_t id = 0;
  std::size_t index = 0;  // In the list that `fencer` is from, which a reload may since have replaced.
  FenceTarget target;
  Epoch epoch{};  // The one that the promotion will carry.
  std::shared_ptr<const config::Fencer> fencer;
};

struct CancelFencer {
  std::uint64_t id = 0;
};

enum class FenceVerdict {
  fenced,
  failed,        // Nothing is known about the target.
  still_active,  // The target itself says that its service may be taking writes.
};

struct FencerFinished {
  std::uint64_t id = 0;
  FenceVerdict verdict = FenceVerdict::failed;
  std::string detail;  // The evidence or the cause, as a clause.
};

}  // namespace tanist::controller
