#pragma once

#include <functional>
#include <optional>
#include <string>

#include <asio/posix/stream_descriptor.hpp>

#include "support/asio_fwd.h"
#include "support/spawn.h"
#include "support/time.h"

namespace tanist::controller {

// The process of a server that something else started, once it is proved to be that server's.
class ServerProcess {
 public:
  ServerProcess(asio::io_context& io, std::function<void()> on_exit);

  // Both let go of the earlier process, even when the proof fails.
  void adopt_peer(int socket, pid_t pid);
  void adopt_identity(const std::string& identity);
  void forget() { watch(0, {}); }

  [[nodiscard]] bool running() const { return pidfd_ && !has_exited(pidfd_); }
  // From the call of `on_exit` until it is let go of.
  [[nodiscard]] bool exited() const { return exited_; }
  [[nodiscard]] bool signal(int number) const { return running() && send_signal(pidfd_, number); }
  [[nodiscard]] const std::string& identity() const { return identity_; }
  // The processor time that its main thread has used.
  [[nodiscard]] std::optional<Duration> work_done() const;

 private:
  void watch(pid_t pid, UniqueFd pidfd);
  void await_exit();

  std::function<void()> on_exit_;
  asio::posix::stream_descriptor exit_watch_;
  pid_t pid_ = 0;
  UniqueFd pidfd_;
  std::string identity_;
  bool exited_ = false;
};

}  // namespace tanist::controller
