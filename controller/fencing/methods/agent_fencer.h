#pragma once

#include <string>
#include <string_view>

#include "controller/fencing/fencer.h"

namespace tanist::controller {

// No name or value holds a line break.
struct AgentFencer {
  static constexpr std::string_view kKind = "agent";
  static bool needs_victim() { return false; }

  Command program;
  config::NamedTexts parameters;
  config::NamedTexts secrets;
};

FencerDescriptor agent_fencer_descriptor();

}  // namespace tanist::controller
