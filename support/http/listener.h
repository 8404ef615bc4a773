#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "support/asio_fwd.h"
#include "support/endpoint.h"
#include "support/http/message.h"
#include "support/time.h"
#include "support/tls_policy.h"

namespace tanist {

inline constexpr std::size_t kMaxWebConnections = 128;
inline constexpr std::size_t kMaxRequestHead = 16384;
inline constexpr std::size_t kMaxRequestBody = 4096;
// For a client to settle TLS and send its whole request, and again to take the whole response.
inline constexpr Duration kWebClientTimeout = 5s;

// Accepts connections and serves one request on each, waiting for none of them. At the limit, a new
// connection displaces the oldest one that we owe no answer, so idle clients cannot shut others out.
//
// Destroy it only once its loop has stopped for good.
class WebListener {
 public:
  // It must call `respond` once, on the loop, and bound how many requests wait for that, and how long.
  using Handler = std::function<void(const WebRequest& request, Respond respond)>;

  // Blocks to look the host up. Throws std::runtime_error if it cannot listen.
  WebListener(asio::io_context& loop, const Endpoint& address, const TlsPolicy& tls, Handler handler);
  ~WebListener();

  [[nodiscard]] std::uint16_t port() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist
