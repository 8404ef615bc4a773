#pragma once

#include "config/catalog.h"
#include "controller/sidecar/catalog.h"

namespace tanist::controller {

// The presets and fencing methods of this program, for config::load_sidecar(, controller::catalog()).
const config::Catalog& catalog();

}  // namespace tanist::controller
