#pragma once

#include <functional>
#include <memory>

#include "coordination/server/statistics.h"
#include "support/endpoint.h"
#include "support/tls_policy.h"

namespace tanist::controller {

// Serves /metrics, from a thread of its own, for an ensemble member that has no sidecar.
class MetricsServer {
 public:
  // `read` is called on that thread, and must not block. Throws std::runtime_error if it cannot listen.
  MetricsServer(const Endpoint& address, const TlsPolicy& tls, std::function<server::Statistics()> read);
  ~MetricsServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist::controller
