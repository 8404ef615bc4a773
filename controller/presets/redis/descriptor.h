#pragma once

#include "controller/services/preset_descriptor.h"

namespace tanist::controller::redis {

PresetDescriptor descriptor();

}  // namespace tanist::controller::redis
