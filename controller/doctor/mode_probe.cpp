#include "controller/doctor/mode_probe.h"

#include <array>
#include <utility>

namespace tanist::controller {
namespace {

constexpr std::size_t kLongestSrvrAnswer = 4096;

std::string mode_in(std::string_view answer) {
  for (const char* mode : {"leader", "follower", "observer", "standalone", "read-only"}) {
    if (answer.find(std::string("\nMode: ") + mode + "\n") != std::string_view::npos) return mode;
  }
  if (answer.empty()) return "unreachable";
  return answer.find("not currently serving") != std::string_view::npos ? "not_serving" : "unknown";
}

}  // namespace

ModeProbe::ModeProbe(asio::io_context& loop, const Endpoint& server, const SharedTls& tls, Done done)
    : done_(std::move(done)),
      dial_(loop, server,
            [this, &loop, tls, host = server.host](const std::optional<NetworkFailure>& failure) {
              if (failure) return finish();
              socket_.emplace(loop, dial_.release());
              socket_->secure_call(tls, host, [this](bool sound) { sound ? ask() : finish(); });
            }) {}

void ModeProbe::ask() {
  // These are the first bytes sent, so there is room for them. A failure shows in the read.
  socket_->write("srvr");
  socket_->when_readable([this] { read(); });
}

void ModeProbe::read() {
  std::array<char, kLongestSrvrAnswer> bytes{};
  const std::optional<std::size_t> size = socket_->read(bytes);
  answer_.append(bytes.data(), size.value_or(0));
  if (!size || answer_.size() >= kLongestSrvrAnswer) return finish();
  socket_->when_readable([this] { read(); });
}

void ModeProbe::finish() { std::exchange(done_, nullptr)(mode_in(answer_)); }

}  // namespace tanist::controller
