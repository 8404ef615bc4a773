#pragma once

#include <memory>

#include "config/settings.h"
#include "controller/presets/redis/settings.h"
#include "healthcheck/probe.h"
#include "support/asio_fwd.h"

namespace tanist::controller::redis {

// Sends PING over a new connection each time, since a server can go on answering its old connections
// while it accepts no new ones.
std::shared_ptr<healthcheck::Probe> make_probe(asio::io_context& io, const Settings& login);

}  // namespace tanist::controller::redis
