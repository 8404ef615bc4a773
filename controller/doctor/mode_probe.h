#pragma once

#include <functional>
#include <optional>
#include <string>

#include "support/dial.h"
#include "support/socket.h"

namespace tanist::controller {

// Sends `srvr` to a server of either engine, and gives its mode as MemberState words it. It has no timeout:
// destroying it gives up, and keeps `done` from being called.
class ModeProbe {
 public:
  using Done = std::function<void(const std::string& mode)>;

  // `tls` is null for plain text.
  ModeProbe(asio::io_context& loop, const Endpoint& server, const SharedTls& tls, Done done);

 private:
  void ask();
  void read();
  void finish();

  Done done_;
  std::string answer_;
  std::optional<Socket> socket_;
  Dial dial_;
};

}  // namespace tanist::controller
