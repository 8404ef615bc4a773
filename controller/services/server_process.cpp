#include "controller/services/server_process.h"

#include <utility>

#include <asio/io_context.hpp>
#include <fcntl.h>

#include "controller/services/local_server.h"

namespace tanist::controller {

ServerProcess::ServerProcess(asio::io_context& io, std::function<void()> on_exit)
    : on_exit_(std::move(on_exit)), exit_watch_(io) {}

void ServerProcess::adopt_peer(int socket, pid_t pid) { watch(pid, pidfd_of_peer(socket, pid)); }

void ServerProcess::adopt_identity(const std::string& identity) {
  watch(pid_in_identity(identity), pidfd_of_identity(identity));
}

std::optional<Duration> ServerProcess::work_done() const {
  const std::optional<Duration> used = pidfd_ ? main_thread_time(pid_) : std::nullopt;
  // Alive afterwards, it cannot have passed its pid on.
  return running() ? used : std::nullopt;
}

// A connection would not do: a child that is saving keeps it open after the server's death.
void ServerProcess::watch(pid_t pid, UniqueFd pidfd) {
  if (exit_watch_.is_open()) exit_watch_.close();
  exited_ = false;
  pid_ = pid;
  pidfd_ = std::move(pidfd);
  identity_ = pidfd_ ? process_identity(pid, pidfd_) : "";
  if (!pidfd_) return;
  exit_watch_.assign(::fcntl(pidfd_.get(), F_DUPFD_CLOEXEC, 0));
  await_exit();
}

void ServerProcess::await_exit() {
  exit_watch_.async_wait(asio::posix::descriptor_base::wait_read, [this](std::error_code error) {
    if (error || !pidfd_) return;
    exited_ = has_exited(pidfd_);
    exited_ ? on_exit_() : await_exit();
  });
}

}  // namespace tanist::controller
