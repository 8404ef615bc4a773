#pragma once

#include <memory>
#include <string>

#include "coordination/client/options.h"
#include "coordination/wire/operations.h"
#include "tanist/operation.h"

namespace tanist::cli {

inline constexpr Duration kEnsembleTimeout = 10s;

// Reads a file of one line, USER:PASSWORD. Throws std::runtime_error.
wire::Login read_login(const std::string& path);

// The library's blocking calls, with the ensemble's failures put into an operator's words. They throw
// std::runtime_error: with `silence` when no member takes the session, and with other words when the
// reply to a write is lost. The session ends with this object.
class BlockingSession {
 public:
  BlockingSession(const client::Options& options, std::string silence);

  // Waits until it is open.
  wire::SessionId id();
  wire::Reply ask(wire::Request request);

 private:
  std::shared_ptr<coordination::detail::Core> core_;
  std::string silence_;
};

}  // namespace tanist::cli
