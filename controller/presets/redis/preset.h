#pragma once

#include <functional>
#include <memory>

#include "controller/services/service.h"

namespace tanist::controller::redis {

// Drives a Redis server that something else starts.
//
// Every command goes down one held connection, which a timeout never closes. So a frozen server that wakes
// runs a promotion that we gave up on before the demotion that followed it, never after.
std::unique_ptr<Preset> make_preset(asio::io_context& io, const ServiceSettings& settings,
                                    const ServiceEvents& events);

}  // namespace tanist::controller::redis
