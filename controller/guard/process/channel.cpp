#include "controller/guard/process/channel.h"

#include <array>
#include <string>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/local/stream_protocol.hpp>

#include "support/bytes.h"

namespace tanist::controller {
namespace {

// For one message, and for all that wait to be sent. Settings are the largest, and a config file is smaller.
constexpr std::size_t kMaxChannelBytes = 16 << 20;

}  // namespace

class GuardChannel::Stream : public std::enable_shared_from_this<Stream> {
 public:
  Stream(asio::io_context& io, UniqueFd socket, std::function<void(std::string_view)> on_message,
         std::function<void()> on_closed)
      : socket_(io, asio::local::stream_protocol(), socket.release()),
        on_message_(std::move(on_message)),
        on_closed_(std::move(on_closed)) {}

  void read() {
    socket_.async_read_some(asio::buffer(chunk_),
                            [self = shared_from_this()](std::error_code error, std::size_t size) {
                              if (!self->socket_.is_open()) return;
                              if (error || self->received_.size() > kMaxChannelBytes)
                                return self->on_closed_();
                              self->received_.append(self->chunk_.data(), size);
                              self->deliver();
                            });
  }

  void send(std::string_view message) {
    if (unsent_.size() > kMaxChannelBytes) {
      ::shutdown(socket_.native_handle(), SHUT_RDWR);
      return;
    }
    const bool waiting = backed_up();
    ByteWriter(unsent_).buffer(message);
    if (!waiting) flush();
  }

  void close() { socket_.close(); }
  [[nodiscard]] bool backed_up() const { return !unsent_.empty(); }

 private:
  void deliver() {
    ByteReader reader(received_);
    std::size_t left = received_.size();
    for (std::string_view message = reader.buffer(); reader.ok(); message = reader.buffer()) {
      left = reader.rest().size();
      on_message_(message);
      if (!socket_.is_open()) return;
    }
    received_.erase(0, received_.size() - left);
    read();
  }

  // Writes at once, so that a message is on its way even if the loop never turns again.
  void flush() {
    const ssize_t sent =
        ::send(socket_.native_handle(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    // A broken socket is for the reading half to report, once it has delivered what arrived.
    if (sent < 0 && errno != EAGAIN) unsent_.clear();
    if (sent > 0) unsent_.erase(0, sent);
    if (unsent_.empty()) return;
    socket_.async_wait(asio::socket_base::wait_write, [self = shared_from_this()](std::error_code error) {
      if (!error && self->socket_.is_open()) self->flush();
    });
  }

  asio::local::stream_protocol::socket socket_;
  std::function<void(std::string_view)> on_message_;
  std::function<void()> on_closed_;
  std::array<char, 8192> chunk_{};
  std::string received_;
  std::string unsent_;
};

GuardChannel::GuardChannel(asio::io_context& io, UniqueFd socket,
                           std::function<void(std::string_view)> on_message, std::function<void()> on_closed)
    : stream_(std::make_shared<Stream>(io, std::move(socket), std::move(on_message), std::move(on_closed))) {
  stream_->read();
}

GuardChannel::~GuardChannel() { stream_->close(); }
void GuardChannel::send(std::string_view message) { stream_->send(message); }
bool GuardChannel::backed_up() const { return stream_->backed_up(); }

}  // namespace tanist::controller
