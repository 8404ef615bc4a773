#pragma once

#include "controller/services/preset_descriptor.h"

namespace tanist::controller::postgresql {

PresetDescriptor descriptor();

}  // namespace tanist::controller::postgresql
