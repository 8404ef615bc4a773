#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "config/settings.h"
#include "controller/model/service_calls.h"
#include "controller/services/preset_descriptor.h"
#include "support/asio_fwd.h"

namespace tanist::controller {

// Makes a sidecar's calls to the services of other nodes, each over a new connection. It never blocks.
// Each call is answered once, from the loop, and never after destruction.
//
// A preset makes the calls to its own kind of server. Any other service is only connected to.
class RemoteCaller {
 public:
  RemoteCaller(asio::io_context& io, const config::Settings& settings,
               std::function<void(const ServiceAnswered&)> on_answer);
  RemoteCaller(const RemoteCaller&) = delete;
  RemoteCaller& operator=(const RemoteCaller&) = delete;

  // Calls under way keep the login that they began with.
  void reconfigure(const config::Settings& settings);
  void call(const CallService& request);

 private:
  asio::io_context& io_;
  std::function<void(const ServiceAnswered&)> on_answer_;
  std::optional<config::Preset> preset_;
  StartRemoteCall start_call_;
  Duration handover_timeout_{};
  std::uint64_t calls_made_ = 0;
  std::map<std::uint64_t, std::shared_ptr<void>> under_way_;
};

}  // namespace tanist::controller
