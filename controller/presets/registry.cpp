#include <utility>

#include "controller/presets/postgresql/preset.h"
#include "controller/presets/postgresql/probe.h"
#include "controller/presets/redis/preset.h"
#include "controller/presets/redis/probe.h"
#include "controller/services/hooks/hook_service.h"
#include "controller/services/service.h"
#include "support/overloaded.h"

namespace tanist::controller {

std::unique_ptr<Service> make_service(asio::io_context& io, const ServiceSettings& settings,
                                      const ServiceEvents& events) {
  const Overloaded make{
      [&](const config::Redis&) { return redis::make_preset(io, settings, events); },
      [&](const config::Postgresql&) { return postgresql::make_preset(io, settings, events); }};
  return make_hook_service(io, settings, settings.preset ? std::visit(make, *settings.preset) : nullptr);
}

std::shared_ptr<healthcheck::Probe> make_preset_probe(asio::io_context& io, const config::Preset& preset) {
  return std::visit(
      Overloaded{[&](const config::Redis& login) { return redis::make_probe(io, login); },
                 [&](const config::Postgresql& server) { return postgresql::make_probe(io, server); }},
      preset);
}

}  // namespace tanist::controller
