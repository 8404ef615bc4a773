#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "support/asio_fwd.h"
#include "support/spawn.h"

namespace tanist::controller {

// Whole messages over one end of a socket pair, never blocking. Callbacks come from the loop, never from
// inside a method or after destruction, which they may bring about.
class GuardChannel {
 public:
  // `on_closed` comes after every message that the other side sent. It also comes when that side breaks the
  // framing, or leaves too much unread.
  GuardChannel(asio::io_context& io, UniqueFd socket, std::function<void(std::string_view)> on_message,
               std::function<void()> on_closed);
  ~GuardChannel();
  GuardChannel(const GuardChannel&) = delete;
  GuardChannel& operator=(const GuardChannel&) = delete;

  void send(std::string_view message);
  // The socket is full: the other side has stopped reading.
  [[nodiscard]] bool backed_up() const;

 private:
  class Stream;
  std::shared_ptr<Stream> stream_;
};

}  // namespace tanist::controller
