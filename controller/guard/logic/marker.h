#pragma once

#include <cstddef>
#include <string>

#include "controller/model/observation.h"
#include "support/time.h"

namespace tanist::controller {

// How many kills a guard remembers for a sidecar that has yet to hear of them.
inline constexpr std::size_t kMaxUntoldKills = 16;

// What an armed guard leaves on disk for the next one, which has no grant to go by.
struct GuardMarker {
  Epoch epoch{};
  Duration grace{};     // How long that guard's demotion may take before the kill.
  std::string process;  // What it would kill. A server that has hung cannot prove that again.

  bool operator==(const GuardMarker&) const = default;
};

// What a guard leaves with its sidecar for its replacement, which cannot wait for the disk.
struct Handoff {
  std::string process;              // As in the marker.
  bool promotion_in_doubt = false;  // One was begun, and is not known to be over.

  bool operator==(const Handoff&) const = default;
};

}  // namespace tanist::controller
