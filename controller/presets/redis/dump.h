#pragma once

#include <atomic>

#include "config/settings.h"
#include "controller/presets/redis/settings.h"
#include "controller/services/saved_data.h"

namespace tanist::controller::redis {

// Copies all that a server holds into the copy's dump.rdb, and leaves any trouble in the copy. It blocks.
//
// It reads key by key, since the sidecar cannot read Redis's folder, and a replica with no link refuses SYNC.
void dump_dataset(const Settings& login, SavedCopy& copy, const std::atomic<bool>& cancelled);

}  // namespace tanist::controller::redis
