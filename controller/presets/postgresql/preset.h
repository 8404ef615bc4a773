#pragma once

#include <functional>
#include <memory>

#include "controller/services/service.h"

namespace tanist::controller::postgresql {

// Starts, stops and drives a PostgreSQL server.
//
// Looks and tasks take turns on one thread, so a task that was given up cannot overtake a later one. A follow
// only sets its work going on a second thread, and the next follow tells how that ended. A kill has a third.
std::unique_ptr<Preset> make_preset(asio::io_context& io, const ServiceSettings& settings,
                                    const ServiceEvents& events);

}  // namespace tanist::controller::postgresql
