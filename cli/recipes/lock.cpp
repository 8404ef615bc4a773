#include "tanist/lock.h"

#include <algorithm>
#include <csignal>
#include <future>

#include <fmt/core.h>
#include <unistd.h>

#include "cli/blocking_session.h"
#include "cli/recipes/connecting.h"
#include "cli/recipes/tethered_job.h"
#include "support/log.h"

namespace tanist::cli::recipes {
namespace {

constexpr int kExitLockBusy = 75;
constexpr int kExitLockLost = 76;
constexpr int kExitSignalled = 128;

constexpr int kWakeSignal = SIGURG;
constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
constexpr std::array kOtherPassedSignals = {SIGCONT, SIGWINCH};
constexpr Duration kLongestNap = 250ms;
constexpr Duration kShortestNap = 5ms;
// For what a command that has ended leaves behind in its group.
constexpr Duration kLeftoverGrace = 2s;

Instant deadline_of(const coordination::Lock& lock) {
  const Instant now = Clock::now();
  return now + (lock.safe_until() - std::chrono::steady_clock::now());
}

// Takes signals in turn on the main thread. Being stopped would cost the lock, so that is refused.
class SignalInbox {
 public:
  SignalInbox() {
    sigemptyset(&taken_);
    for (const int number : kEndingSignals) {
      // One that nohup or a shell has us ignore is not for us.
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) sigaddset(&taken_, number);
    }
    for (const int number : kOtherPassedSignals) sigaddset(&taken_, number);
    for (const int number : {SIGCHLD, kWakeSignal, SIGTSTP, SIGTTIN, SIGTTOU}) sigaddset(&taken_, number);
    pthread_sigmask(SIG_BLOCK, &taken_, nullptr);
  }

  // Gives a signal to pass on, or 0.
  [[nodiscard]] int nap(Duration longest) const {
    const Duration length = std::clamp(longest, kShortestNap, kLongestNap);
    const timespec timeout{.tv_nsec = length.count()};
    const int number = sigtimedwait(&taken_, nullptr, &timeout);
    return ends_us(number) || std::ranges::count(kOtherPassedSignals, number) > 0 ? number : 0;
  }

  template <typename T>
  struct Awaited {
    std::optional<coordination::Result<T>> result;
    int signal = 0;  // That came first, if there is no result.
  };

  template <typename T>
  [[nodiscard]] Awaited<T> await(coordination::Operation<T> operation) const {
    const auto promise = std::make_shared<std::promise<coordination::Result<T>>>();
    auto future = promise->get_future();
    std::move(operation).start([promise](const coordination::Result<T>& result) {
      promise->set_value(result);
      wake();
    });
    while (future.wait_for(0s) != std::future_status::ready) {
      if (const int number = nap(kLongestNap); ends_us(number)) return {.signal = number};
    }
    return {future.get()};
  }

  static bool ends_us(int number) { return std::ranges::count(kEndingSignals, number) > 0; }
  static void wake() { ::kill(::getpid(), kWakeSignal); }

 private:
  sigset_t taken_{};
};

// Returns once no process of the group runs, with nothing when the lock was lost.
std::optional<int> supervise(TetheredJob& job, const coordination::Lock& lock, const SignalInbox& signals) {
  std::optional<int> status;
  Instant kill_at = kNever;
  bool lost = false;
  const auto stop_by = [&](Instant deadline) {
    if (kill_at == kNever) job.signal(SIGTERM);
    kill_at = std::min(kill_at, deadline);
  };
  for (;;) {
    const Instant safe_until = deadline_of(lock);
    if (!status) {
      status = job.status();
      if (status) stop_by(Clock::now() + kLeftoverGrace);
    }
    if (status && !job.running()) return lost ? std::nullopt : status;
    if (lock.held()) {
      job.die_at(safe_until);
    } else if (!std::exchange(lost, true)) {
      // The rest of the time is for killing it ourselves, so as to live and say why.
      stop_by(Clock::now() + (deadline_of(lock) - Clock::now()) / 2);
    }
    if (Clock::now() >= kill_at || (lost && Clock::now() >= safe_until)) {
      job.signal(SIGKILL);
      job.die_at(kNever);
    }
    const Duration nap = kill_at == kNever ? (safe_until - Clock::now()) / 8 : kShortestNap;
    if (const int number = signals.nap(nap); number != 0) job.signal(number);
  }
}

int complain(int status, const std::string& sentence) {
  fmt::print(stderr, "tanist: {}\n", log::one_line(sentence));
  return status;
}

}  // namespace

int run_lock(const Ensemble& ensemble, const LockRequest& request) {
  using coordination::Timeout;
  const coordination::Options options = session_options(ensemble);
  auto forked = std::make_unique<TetheredJob>(request.argv);
  const SignalInbox signals;
  coordination::Session session(options);
  coordination::Lock lock =
      request.shared
          ? std::move(coordination::ReadWriteLock(session, request.path, SignalInbox::wake).for_reading())
          : coordination::Lock(session, request.path, SignalInbox::wake);
  // Made before the session, since it forks, and destroyed before the lock, since that kills it.
  const std::unique_ptr<TetheredJob> job = std::move(forked);

  const Instant began = Clock::now();
  const Duration patience = request.timeout.value_or(0s) > 0s ? *request.timeout : kEnsembleTimeout;
  const auto connection = signals.await(session.connected(std::chrono::ceil<Timeout>(patience)));
  if (!connection.result) return kExitSignalled + connection.signal;
  value_of(*connection.result, "connect to " + ensemble.hosts);

  const auto token = signals.await(
      lock.acquire(request.timeout ? std::chrono::ceil<Timeout>(began + *request.timeout - Clock::now())
                                   : Timeout::max()));
  if (!token.result) return kExitSignalled + token.signal;
  if (token.result->error() == coordination::Error::timed_out)
    return complain(kExitLockBusy,
                    fmt::format("did not get {} within {}", request.path, to_text(*request.timeout)));
  const coordination::FencingToken fencing_token = value_of(*token.result, "lock " + request.path);

  const Instant safe_until = deadline_of(lock);
  if (!lock.held()) return complain(kExitLockLost, "lost " + request.path + " before the command started");
  job->die_at(safe_until);
  job->start(fencing_token);
  const std::optional<int> status = supervise(*job, lock, signals);
  job->die_at(kNever);
  return status ? *status : complain(kExitLockLost, "lost " + request.path + ", and so stopped the command");
}

}  // namespace tanist::cli::recipes
