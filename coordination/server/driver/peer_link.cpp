#include "coordination/server/driver/peer_link.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tanist::server {
namespace {

// Reads grow with the traffic, so that a quiet link holds little memory.
constexpr std::size_t kLeastPeerReadBytes = 8 << 10;
constexpr std::size_t kMostPeerReadBytes = 256 << 10;

}  // namespace

PeerLink::PeerLink(zab::MemberId peer, std::unique_ptr<Socket> socket, MemberInbox member,
                   std::function<void()> on_lost)
    : peer_(peer),
      socket_(std::move(socket)),
      member_(std::move(member)),
      on_lost_(std::move(on_lost)),
      read_bytes_(kLeastPeerReadBytes) {
  socket_->when_readable([this] { read(); });
}

void PeerLink::read() {
  if (input_.size() < received_ + read_bytes_) input_.resize(received_ + read_bytes_);
  const std::optional<std::size_t> size = socket_->read(std::span(input_).subspan(received_));
  if (!size) return std::exchange(on_lost_, nullptr)();
  if (*size >= read_bytes_) read_bytes_ = std::min(2 * read_bytes_, kMostPeerReadBytes);
  if (*size > 0) {
    received_ += *size;
    const std::size_t taken = member_().receive(Clock::now(), peer_, {input_.data(), received_});
    received_ -= taken;
    if (taken > 0) std::memmove(input_.data(), input_.data() + taken, received_);
  }
  socket_->when_readable([this] { read(); });
}

void PeerLink::write_out() {
  if (!writable_ || output_.empty()) return;
  const std::optional<std::size_t> size = socket_->write(std::string_view(output_).substr(written_));
  written_ += size.value_or(0);
  writable_ = written_ == output_.size();
  if (written_ >= output_.size() / 2) output_.erase(0, std::exchange(written_, 0));
  // After a failed write, read() learns that the socket has ended.
  if (writable_ || !size) return;
  socket_->when_writable([this] {
    writable_ = true;
    write_out();
  });
}

}  // namespace tanist::server
