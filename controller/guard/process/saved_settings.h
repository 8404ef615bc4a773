#pragma once

#include <optional>
#include <string>

#include "controller/guard/logic/protocol.h"

// A guard's settings on disk, for whoever must demote after it has died. They hold secrets and commands,
// so only their owner can read them, and another user's are not loaded. Both calls wait for the disk.
namespace tanist::controller {

// To state_dir, and to where a config file that cannot be read would be taken to point.
void save_guard_settings(const GuardSettings& settings);
std::optional<GuardSettings> load_guard_settings(const std::string& directory);

}  // namespace tanist::controller
