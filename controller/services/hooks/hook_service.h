#pragma once

#include <memory>

#include "controller/services/service.h"

namespace tanist::controller {

// Runs the user's hooks, and leaves whatever has no hook to the preset, which may be null.
std::unique_ptr<Service> make_hook_service(asio::io_context& io, const ServiceSettings& settings,
                                           std::unique_ptr<Preset> preset);

}  // namespace tanist::controller
