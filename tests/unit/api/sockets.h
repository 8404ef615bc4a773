#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <thread>
#include <utility>

#include <arpa/inet.h>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include "support/assert.h"
#include "support/endpoint.h"
#include "support/time.h"

// Plain loopback sockets, for tests that play a client or a server that misbehaves.
namespace tanist::test {

// Runs the loop until the condition holds. False if it never does.
inline bool run_until(asio::io_context& loop, const std::function<bool()>& condition) {
  const Instant limit = Clock::now() + 60s;
  loop.restart();
  const auto work = asio::make_work_guard(loop);
  while (!condition() && Clock::now() < limit) loop.run_one_for(10ms);
  return condition();
}

class Socket {
 public:
  explicit Socket(int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))
      : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Socket() { close(descriptor_); }

  static Socket connected_to(std::uint16_t port) {
    Socket made;
    const sockaddr_in address = loopback(port);
    TANIST_ASSERT(connect(made.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
                  0);
    return made;
  }

  // It refuses connections until listen() is called.
  static Socket bound() {
    Socket made;
    const sockaddr_in address = loopback(0);
    TANIST_ASSERT(bind(made.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
    return made;
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  [[nodiscard]] Endpoint address() const {
    sockaddr_in local{};
    socklen_t size = sizeof local;
    getsockname(descriptor_, reinterpret_cast<sockaddr*>(&local), &size);
    return {"127.0.0.1", ntohs(local.sin_port)};
  }

  bool write(std::string_view bytes) const {
    return send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
  }

  // With no mark, to the end of the stream.
  std::string read_through(std::string_view mark = {}) const {
    std::string bytes;
    char byte = 0;
    while ((mark.empty() || !bytes.ends_with(mark)) && recv(descriptor_, &byte, 1, 0) == 1) bytes += byte;
    return bytes;
  }

 private:
  static sockaddr_in loopback(std::uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

  int descriptor_;
};

// Plays a script to each client in turn.
class ScriptedServer {
 public:
  explicit ScriptedServer(std::function<void(const Socket& client)> script) {
    listen(listener_.descriptor(), SOMAXCONN);
    thread_ = std::thread([this, script = std::move(script)] {
      for (int client = 0; (client = accept(listener_.descriptor(), nullptr, nullptr)) >= 0; ++served_)
        script(Socket(client));
    });
  }

  ~ScriptedServer() {
    shutdown(listener_.descriptor(), SHUT_RDWR);
    thread_.join();
  }

  [[nodiscard]] Endpoint address() const { return listener_.address(); }
  [[nodiscard]] int served() const { return served_; }

 private:
  Socket listener_ = Socket::bound();
  std::atomic<int> served_ = 0;
  std::thread thread_;
};

inline std::string http_answer(int status, const std::string& body = "") {
  return "HTTP/1.1 " + std::to_string(status) + " X\r\nContent-Length: " + std::to_string(body.size()) +
         "\r\n\r\n" + body;
}

}  // namespace tanist::test
