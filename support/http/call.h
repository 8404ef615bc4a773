#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/asio_fwd.h"
#include "support/dial.h"
#include "support/endpoint.h"
#include "support/time.h"
#include "support/tls_policy.h"

namespace tanist {

struct HttpRequest {
  bool tls = false;     // The certificate must name the host and chain to one that the system trusts.
  std::string ca_file;  // When set, its certificates are trusted in place of the system's.
  Endpoint address;
  std::string method = "GET";
  std::string target = "/";  // Path and query, sent as they are.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  Duration timeout = 10s;      // For everything, from the look-up to the last byte.
  std::size_t max_body = 0;    // A longer answer is a failure. With 0, the body is not read.
  SharedTls credentials;       // When set, the call is over TLS with these, whatever the first two say.
  std::string certified_host;  // What the certificate must name, if not the address's host.
};

struct HttpResult {
  std::optional<NetworkFailure> failure;  // When set, there is no status or body.
  int status = 0;
  std::string body;
};

// One request on a new connection, with no redirects or proxies. Destroying it gives up without
// waiting, and keeps `done` from being called.
//
// `done` is called once, from the loop and never from the constructor, and may destroy this object.
class HttpCall {
 public:
  using Done = std::function<void(const HttpResult&)>;

  HttpCall(asio::io_context& loop, HttpRequest request, Done done);
  ~HttpCall();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tanist
