#include "cli/recipes/tethered_job.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/log.h"

namespace tanist::cli::recipes {
namespace {

// As a shell has them.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

void check_call(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
}

[[noreturn]] void await_start_and_exec(int starter, std::vector<std::string> argv) {
  std::int64_t token = 0;
  if (TEMP_FAILURE_RETRY(::recv(starter, &token, sizeof token, MSG_WAITALL)) != sizeof token) ::_exit(1);
  ::setenv("TANIST_LOCK_TOKEN", std::to_string(token).c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  std::vector<char*> words(argv.size() + 1);
  std::ranges::transform(argv, words.begin(), [](std::string& word) { return word.data(); });
  ::execvp(words.front(), words.data());
  const int cause = errno;
  fmt::print(stderr, "tanist: cannot run {}: {}\n", log::one_line(argv.front()),
             std::generic_category().message(cause));
  ::_exit(cause == ENOENT ? kNotFound : kCannotExecute);
}

}  // namespace

TetheredJob::TetheredJob(const std::vector<std::string>& argv) {
  std::array<int, 2> ends{};
  check_call(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  starter_ = UniqueFd(ends[0]);
  const UniqueFd childs_end(ends[1]);
  check_call(group_ = ::fork(), "fork");
  if (group_ == 0) {
    ::close(starter_.get());
    await_start_and_exec(childs_end.get(), argv);
  }
  // If our parent ignores it, the child's status would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
  check_call(::setpgid(group_, group_), "setpgid");

  // When either end of a pipe closes, the kernel signals the owner of the other. Only we hold these.
  check_call(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
  tether_ = {UniqueFd(ends[0]), UniqueFd(ends[1])};
  for (const int end : ends) {
    check_call(::fcntl(end, F_SETOWN, -group_), "F_SETOWN");
    check_call(::fcntl(end, F_SETSIG, SIGKILL), "F_SETSIG");
    check_call(::fcntl(end, F_SETFL, O_ASYNC), "F_SETFL");
  }
  sigevent death{};
  death.sigev_notify = SIGEV_SIGNAL;
  death.sigev_signo = SIGKILL;
  check_call(::timer_create(CLOCK_BOOTTIME, &death, &dead_man_), "timer_create");
}

TetheredJob::~TetheredJob() {
  ::timer_delete(dead_man_);
  if (terminal_) ::tcsetpgrp(terminal_.get(), ::getpgrp());
  signal(SIGKILL);
  reap_later(group_);
}

void TetheredJob::start(std::int64_t token) { ::send(starter_.get(), &token, sizeof token, MSG_NOSIGNAL); }

void TetheredJob::die_at(Instant deadline) const {
  itimerspec setting{};
  if (deadline != kNever) {
    const Duration due = std::max<Duration>(deadline.time_since_epoch(), 1ns);  // Zero would disarm it.
    setting.it_value = {.tv_sec = due / 1s, .tv_nsec = (due % 1s).count()};
  }
  check_call(::timer_settime(dead_man_, TIMER_ABSTIME, &setting, nullptr), "timer_settime");
}

void TetheredJob::signal(int number) const { ::kill(-group_, number); }

std::optional<int> TetheredJob::status() {
  resume_if_stopped();
  siginfo_t end{};
  ::waitid(P_PID, group_, &end, WEXITED | WNOHANG | WNOWAIT);
  if (end.si_pid == 0) return std::nullopt;
  return end.si_code == CLD_EXITED ? end.si_status : kSignalled + end.si_status;
}

bool TetheredJob::running() const { return group_is_running(group_); }

// The group gets the terminal only when it asks, since another command in our pipeline may need it.
void TetheredJob::resume_if_stopped() {
  siginfo_t stop{};
  ::waitid(P_PID, group_, &stop, WSTOPPED | WNOHANG);
  if (stop.si_pid == 0 || stop.si_status == SIGSTOP) return;
  if (stop.si_status != SIGTSTP) {
    UniqueFd terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC));
    if (::tcgetpgrp(terminal.get()) != ::getpgrp() || ::tcsetpgrp(terminal.get(), group_) != 0) return;
    terminal_ = std::move(terminal);
  }
  signal(SIGCONT);
}

}  // namespace tanist::cli::recipes
