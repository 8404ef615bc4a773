#include "controller/services/service.h"

#include <utility>

#include "controller/services/hook_service.h"
#include "controller/services/postgresql/preset.h"
#include "controller/services/postgresql/probe.h"
#include "controller/services/redis_probe.h"
#include "controller/services/redis_service.h"
#include "support/overloaded.h"

namespace tanist::controller {

std::unique_ptr<Service> make_service(asio::io_context& io, const ServiceSettings& settings,
                                      const ServiceEvents& events) {
  const Overloaded make{
      [&](const config::Redis&) { return make_redis_service(io, settings, events); },
      [&](const config::Postgresql&) { return postgresql::make_preset(io, settings, events); }};
  return make_hook_service(io, settings, settings.preset ? std::visit(make, *settings.preset) : nullptr);
}

std::shared_ptr<healthcheck::Probe> make_preset_probe(asio::io_context& io, const config::Preset& preset) {
  return std::visit(
      Overloaded{[&](const config::Redis& redis) { return make_redis_probe(io, redis); },
                 [&](const config::Postgresql& server) { return postgresql::make_probe(io, server); }},
      preset);
}

}  // namespace tanist::controller
