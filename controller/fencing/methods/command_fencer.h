#pragma once

#include <string>
#include <string_view>

#include "controller/fencing/fencer.h"

namespace tanist::controller {

struct CommandFencer {
  static constexpr std::string_view kKind = "command";
  static bool needs_victim() { return false; }

  Command command;
  config::NamedTexts environment;
};

FencerDescriptor command_fencer_descriptor();

}  // namespace tanist::controller
