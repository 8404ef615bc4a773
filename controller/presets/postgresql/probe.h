#pragma once

#include <memory>

#include "config/settings.h"
#include "controller/presets/postgresql/settings.h"
#include "healthcheck/probe.h"
#include "support/asio_fwd.h"

namespace tanist::controller::postgresql {

// Logs in anew each time, since old sessions go on working when the postmaster is frozen.
//
// A login that outlasts a run goes on into the next, so that logins do not pile up behind a lock. From then
// on the server is busy, and not dead, for as long as its postmaster accepts and forks.
std::shared_ptr<healthcheck::Probe> make_probe(asio::io_context& io, const Settings& settings);

}  // namespace tanist::controller::postgresql
