#include "support/http/call.h"

#include <csignal>
#include <system_error>

#include <sys/socket.h>
#include <unistd.h>

#include "support/alarm.h"
#include "support/background.h"
#include "support/http/exchange.h"
#include "support/mailbox.h"

namespace tanist {

// The loop looks up and connects. Only then does a thread take over, and all that it can wait for is
// the socket, so shutting that down always ends it.
class HttpCall::Impl {
 public:
  Impl(asio::io_context& loop, HttpRequest request, Done done)
      : request_(std::move(request)), done_(std::move(done)), deadline_(loop), mailbox_(loop) {
    deadline_.after(request_.timeout,
                    [this] { finish({NetworkFailure{"no answer within " + to_text(request_.timeout)}}); });
    dial_.emplace(loop, request_.address, [this](const std::optional<NetworkFailure>& failure) {
      failure ? finish({failure}) : start_exchange();
    });
  }

  ~Impl() { stop(); }

 private:
  // Open until both sides have let go, so that neither can touch a reused descriptor.
  struct Socket {
    explicit Socket(int connected) : descriptor(connected) {}
    Socket(const Socket&) = delete;
    ~Socket() { close(descriptor); }
    int descriptor;
  };

  void start_exchange() {
    socket_ = std::make_shared<Socket>(dial_->release());
    try {
      run_in_background([this, socket = socket_, request = request_, send = mailbox_.sender()] {
        sigset_t signals;
        sigfillset(&signals);
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);  // No SIGPIPE, and no interrupted read.
        send([this, result = exchange_http(socket->descriptor, request)] { finish(result); });
      });
    } catch (const std::system_error& error) {
      finish({NetworkFailure{"cannot start a thread: " + error.code().message(), true}});
    }
  }

  void stop() {
    deadline_.cancel();
    dial_.reset();
    if (socket_) shutdown(socket_->descriptor, SHUT_RDWR);
    socket_.reset();
  }

  void finish(const HttpResult& result) {
    stop();
    if (const Done done = std::exchange(done_, nullptr)) done(result);
  }

  HttpRequest request_;
  Done done_;
  Alarm deadline_;
  std::optional<Dial> dial_;
  std::shared_ptr<Socket> socket_;
  Mailbox mailbox_;
};

HttpCall::HttpCall(asio::io_context& loop, HttpRequest request, Done done)
    : impl_(std::make_unique<Impl>(loop, std::move(request), std::move(done))) {}

HttpCall::~HttpCall() = default;

}  // namespace tanist
