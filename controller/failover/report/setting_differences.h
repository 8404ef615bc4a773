#pragma once

#include <vector>

#include "controller/model/records.h"
#include "controller/model/status.h"

namespace tanist::controller {

// The settings in which these nodes' servers differ. A node that has told none is left out.
SettingDifferences setting_differences(std::vector<const NodeRecord*> nodes);

}  // namespace tanist::controller
