#include "controller/guard/guard_link.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <deque>
#include <system_error>
#include <utility>

#include <asio/io_context.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include "controller/guard/channel.h"
#include "controller/guard/protocol.h"
#include "support/log.h"
#include "support/overloaded.h"
#include "support/spawn.h"
#include "support/timer.h"

namespace tanist::controller {
namespace {

// Silence is counted in beats and not read off the clock, so that a stall of our own is not held against the
// guard, which may be demoting for that very reason.
constexpr int kBeatsPerSession = 20;
constexpr int kSilentBeatsArmed = 4;
// For a guard that is not armed, or has yet to say its first word: a new one would be no quicker.
constexpr int kSilentBeatsAtEase = 40;

constexpr Duration kSweepInterval = 5ms;
constexpr Duration kRestartDelayStep = 100ms;
constexpr int kMaxRestartSteps = 10;
// A guard that lasted this long is replaced at once.
constexpr Duration kSteadyLife = 5s;

}  // namespace

class GuardLink::Supervisor : public std::enable_shared_from_this<Supervisor> {
 public:
  Supervisor(asio::io_context& io, const config::Settings& settings, OnReport on_report, std::string program)
      : io_(io),
        settings_(guard_settings(settings)),
        beat_(settings.coordination.session_timeout / kBeatsPerSession),
        on_report_(std::move(on_report)),
        program_(std::move(program)),
        timer_(io) {}

  void start() {
    started_at_ = Clock::now();
    try {
      launch();
    } catch (const std::system_error& error) {
      const std::string why = fmt::format("could not start: {}", error.what());
      return after(0s, [this, why] { replace(why); });
    }
    tell(settings_);
    if (grant_) tell(GuardRequest(*grant_));
    for (const RunAction& request : outstanding_) tell(GuardRequest(request));
    beat();
  }

  void stop() {
    stopped_ = true;
    timer_.cancel();
    channel_.reset();
    if (guard_.pid != 0) reap_later(guard_.pid);
  }

  void send(const GuardRequest& request) {
    if (const auto* arm = std::get_if<Arm>(&request)) {
      if (arm->epoch <= void_through_) return;
      if (!grant_ || std::pair(arm->epoch, arm->demote_at) >= std::pair(grant_->epoch, grant_->demote_at)) {
        grant_ = *arm;
      }
    } else {
      outstanding_.push_back(std::get<RunAction>(request));
    }
    tell(request);
  }

  void reload(const config::Settings& settings) {
    settings_.service.hooks = settings.hooks;
    settings_.look_interval = guard_settings(settings).look_interval;
    tell(settings_);
  }

 private:
  void launch() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category(), "socketpair");
    }
    UniqueFd ours(ends[0]);
    const UniqueFd theirs(ends[1]);
    guard_ = spawn({{"tanist", "guard"}},
                   {.program = program_, .standard = {theirs.get(), -1, STDERR_FILENO}, .own_session = true});
    channel_.emplace(
        io_, std::move(ours), [this](std::string_view bytes) { on_message(bytes); },
        [this] { replace("died"); });
    heard_ = false;
    silent_beats_ = 0;
    daemons_.clear();
  }

  void beat() {
    if (silent_beats_ >= (grant_ && heard_ ? kSilentBeatsArmed : kSilentBeatsAtEase)) {
      return replace("stopped responding");
    }
    if (silent_beats_++ == 0) tell(GuardPing{});
    after(beat_, [this] { beat(); });
  }

  void on_message(std::string_view bytes) {
    const std::optional<FromGuard> message = decode_from_guard(bytes);
    if (!message) return replace("sent a malformed message");
    heard_ = true;
    silent_beats_ = 0;
    std::visit(Overloaded{[](GuardPing) {}, [this](GrantEnded ended) { on_grant_ended(ended.epoch); },
                          [this](const Daemons& daemons) { daemons_ = daemons.groups; },
                          [this](const GuardReport& report) { on_report(report); }},
               *message);
  }

  void on_grant_ended(Epoch epoch) {
    void_through_ = std::max(void_through_, std::optional(epoch));
    if (grant_ && grant_->epoch == epoch) grant_.reset();
  }

  void on_report(const GuardReport& report) {
    const auto self = shared_from_this();
    if (const auto* finished = std::get_if<ActionFinished>(&report)) {
      std::erase_if(outstanding_, [&](const RunAction& request) { return request.id == finished->id; });
    } else if (const auto* lapsed = std::get_if<LeaseLapsed>(&report)) {
      // A successor must carry on with this demotion, whatever grant crossed the news of it.
      void_through_ = std::max(void_through_, std::optional(lapsed->epoch));
      if (grant_ && grant_->epoch == lapsed->epoch)
        grant_->demote_at = std::min(grant_->demote_at, Clock::now());
    }
    on_report_(report);
  }

  void replace(const std::string& why) {
    log::error("The guard {}; starting another.", why);
    if (guard_.pid != 0) send_signal(guard_.pidfd, SIGKILL);
    channel_.reset();
    if (Clock::now() - started_at_ >= kSteadyLife) restart_steps_ = 0;
    sweep(Clock::now() + kKillPatience, "the guard " + why, outstanding_.size());
  }

  // Kills what is left in the old guard's session, where its hooks run. Going by the session also finds a
  // hook that the guard had no time to tell us of.
  void sweep(Instant give_up_at, const std::string& why, std::size_t doomed_requests) {
    std::vector<pid_t> groups;
    // Looked at first, since a guard that is still dying may yet add a hook.
    const bool dead = guard_.pid == 0 || has_exited(guard_.pidfd);
    if (guard_.pid != 0) groups = running_groups_in_session(guard_.pid);
    std::erase_if(groups,
                  [this](pid_t group) { return std::ranges::find(daemons_, group) != daemons_.end(); });
    for (const pid_t group : groups) ::kill(-group, SIGKILL);
    if ((!dead || !groups.empty()) && Clock::now() < give_up_at) {
      return after(kSweepInterval, [=, this] { sweep(give_up_at, why, doomed_requests); });
    }
    if (!groups.empty()) log::error("The old guard's process group {} cannot be killed.", groups.front());
    if (guard_.pid != 0) reap_later(std::exchange(guard_, {}).pid);
    after(kRestartDelayStep * restart_steps_, [this] { start(); });
    restart_steps_ = std::min(restart_steps_ + 1, kMaxRestartSteps);
    fail_oldest_requests(doomed_requests, why);
  }

  void fail_oldest_requests(std::size_t count, const std::string& why) {
    const auto self = shared_from_this();
    for (; count > 0 && !stopped_; --count) {
      const std::uint64_t id = outstanding_.front().id;
      outstanding_.pop_front();
      on_report_(ActionFinished{.id = id, .detail = why});
    }
  }

  // Replaces whatever was scheduled before.
  void after(Duration delay, std::function<void()> next) {
    timer_.expires_after(delay);
    timer_.async_wait([self = shared_from_this(), turn = ++turn_, next = std::move(next)](std::error_code) {
      if (!self->stopped_ && turn == self->turn_) next();
    });
  }

  void tell(const ToGuard& message) {
    if (channel_) channel_->send(encode(message));
  }

  asio::io_context& io_;
  GuardSettings settings_;
  Duration beat_;
  OnReport on_report_;
  std::string program_;
  Timer timer_;
  std::uint64_t turn_ = 0;
  bool stopped_ = false;

  Child guard_;
  std::optional<GuardChannel> channel_;  // Absent between one guard and the next.
  Instant started_at_;
  int restart_steps_ = 0;
  bool heard_ = false;
  int silent_beats_ = 0;
  std::vector<pid_t> daemons_;

  std::optional<Arm> grant_;
  std::optional<Epoch> void_through_;
  std::deque<RunAction> outstanding_;  // Oldest first.
};

GuardLink::GuardLink(asio::io_context& io, const config::Settings& settings, OnReport on_report,
                     std::string program)
    : supervisor_(std::make_shared<Supervisor>(io, settings, std::move(on_report), std::move(program))) {
  supervisor_->start();
}

GuardLink::~GuardLink() { supervisor_->stop(); }
void GuardLink::send(const GuardRequest& request) { supervisor_->send(request); }
void GuardLink::reload(const config::Settings& settings) { supervisor_->reload(settings); }

}  // namespace tanist::controller
