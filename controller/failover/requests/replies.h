#pragma once

namespace tanist::controller {

inline constexpr const char* kNoEnsemble = "This node has no connection to the ensemble.";

}  // namespace tanist::controller
