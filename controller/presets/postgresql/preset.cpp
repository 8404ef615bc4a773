#include "controller/presets/postgresql/preset.h"

#include <csignal>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>

#include "controller/presets/postgresql/promotion.h"
#include "controller/presets/postgresql/rejoin.h"
#include "controller/presets/postgresql/roles.h"
#include "controller/presets/postgresql/worker.h"
#include "controller/services/local_server.h"
#include "support/alarm.h"
#include "support/mailbox.h"

namespace tanist::controller::postgresql {
namespace {

// For a job that is cancelled to kill its program.
constexpr Duration kPartingTime = 2s;
// A job times itself out, unless it is stuck on the disk.
constexpr Duration kOverrun = 500ms;

struct Core {
  explicit Core(const ServiceSettings& settings) : site(settings) {}

  Site site;
  Roles roles{site};
};

// Runs jobs on a worker, and answers each on the loop.
class Lane {
 public:
  using Job = std::function<void(const Patience&)>;

  Lane(asio::io_context& io, const std::string& data_dir) : mailbox_(io), deadline_(io), worker_(data_dir) {}

  ~Lane() {
    patience_.cancel();
    worker_.wait_until_idle(kPartingTime);
  }

  // Takes the place of the job before it, which is not answered.
  void run(std::optional<Duration> timeout, Job job, Service::TaskDone done) {
    abandon();
    done_ = std::move(done);
    patience_ = timeout ? Patience().at_most(*timeout) : Patience();
    worker_.run([this, job = std::move(job), patience = patience_, send = mailbox_.sender()] {
      TaskResult result{.ok = true};
      try {
        job(patience);
      } catch (const PromotionNotBegun& refusal) {
        result = {.detail = refusal.what(), .refused = true};
      } catch (const std::exception& failure) {
        result = {.detail = failure.what()};
      }
      send([this, patience, result] {
        if (!patience.cancelled()) abandon()(result);
      });
    });
    if (!timeout) return;
    deadline_.after(*timeout + kOverrun,
                    [this] { abandon()({.detail = "the data directory does not respond"}); });
  }

  // Returns the callback of the job under way, if there is one.
  Service::TaskDone abandon() {
    patience_.cancel();
    deadline_.cancel();
    return std::exchange(done_, nullptr);
  }

  [[nodiscard]] bool busy() const { return static_cast<bool>(done_); }

 private:
  Mailbox mailbox_;
  Alarm deadline_;
  Patience patience_;
  Service::TaskDone done_;
  Worker worker_;
};

class PostgresqlPreset final : public Preset {
 public:
  PostgresqlPreset(asio::io_context& io, const ServiceSettings& settings, const ServiceEvents& events)
      : core_(std::make_shared<Core>(settings)),
        timeout_(settings.hooks.timeout),
        on_change_(events.on_change),
        on_progress_(events.on_progress),
        mailbox_(io),
        postmaster_watch_(io),
        quick_(io, core_->site.settings.data_dir),
        slow_(io, core_->site.settings.data_dir),
        killing_(io, core_->site.settings.data_dir) {}

  void look(Epoch /*epoch*/, LookDone done) override {
    const auto sight = std::make_shared<Observer::Sight>();
    tasking_ = false;
    quick_.run(
        timeout_, [core = core_, sight](const Patience& patience) { *sight = core->roles.look(patience); },
        [this, sight, done = std::move(done)](const TaskResult& result) {
          if (!result.ok) return done({{.killable = killable_}, result.detail});
          stopped_ = sight->observation.role == ServiceRole::stopped;
          killable_ = sight->observation.killable;
          if (sight->observation.role != ServiceRole::active && sight->observation.replicating == false)
            sight->observation.link_error = outcome_.detail;
          watch(sight->postmaster);
          done({.observation = sight->observation, .process = identity_});
        });
  }

  void cancel_look() override {
    if (!tasking_) quick_.abandon();
  }

  void perform(const Task& task, TaskDone done) override {
    if (task.kind == TaskKind::follow) return follow(task, std::move(done));
    if (task.kind == TaskKind::detach && stopped_) {
      return in_background({}, revive, std::move(done));
    }
    if (task.kind != TaskKind::tend) slow_.abandon();
    if (task.kind == TaskKind::discard) goal_ = {};  // So that an earlier failure is not told again.
    tasking_ = true;
    // The others are bounded by their progress.
    const bool timed =
        task.kind == TaskKind::demote || task.kind == TaskKind::detach || task.kind == TaskKind::tend;
    quick_.run(
        timed ? std::optional(timeout_) : std::nullopt,
        [core = core_, task, timeout = timeout_, tell = on_progress_,
         send = mailbox_.sender()](const Patience& patience) {
          const auto tell_unless_over = [tell, patience] {
            if (!patience.cancelled()) tell();
          };
          carry_out(core->roles, task, Headway(patience, timeout, [&] { send(tell_unless_over); }));
        },
        std::move(done));
  }

  void tidy_after_hook(const Task& /*task*/, TaskDone done) override {
    answer(std::move(done), {.ok = true});
  }

  void cancel_task() override {
    if (tasking_ && quick_.busy()) answer(quick_.abandon(), {.detail = "it was cut short"});
  }

  void kill(Epoch /*epoch*/, TaskDone done) override {
    slow_.abandon();
    // This much needs no disk.
    if (postmaster_) send_signal(postmaster_, SIGKILL);
    killing_.run(
        timeout_,
        [core = core_](const Patience& patience) { stop_server(core->site.data, SIGKILL, patience); },
        std::move(done));
  }

  bool inherit(const std::string& process) override {
    postmaster_ = pidfd_of_identity(process);
    killable_ = static_cast<bool>(postmaster_);
    return killable_;
  }

  void reload(const ServiceSettings& settings) override {
    timeout_ = settings.hooks.timeout;
    core_->site.reload(settings);
  }

 private:
  using Chore = std::function<void(Site&, const Headway&)>;

  static void carry_out(Roles& roles, const Task& task, const Headway& headway) {
    switch (task.kind) {
      case TaskKind::promote:
        return roles.promote(task.arrangement, headway);
      case TaskKind::prepare:
        return roles.prepare(headway);
      case TaskKind::drain:
        return roles.drain(headway);
      case TaskKind::shut_down:
        return roles.stop(headway);
      case TaskKind::discard:
        return roles.discard(task, headway);
      case TaskKind::demote:
        return roles.demote(headway.patience());
      case TaskKind::tend:
        return roles.tend(task.arrangement, headway.patience());
      case TaskKind::follow:
      case TaskKind::detach:
        return roles.detach(headway.patience());
      case TaskKind::hold:
      case TaskKind::resume:
      case TaskKind::relieve:
      case TaskKind::save:
        throw Failure("the PostgreSQL preset has no such action");
    }
  }

  void follow(const Task& task, TaskDone done) {
    const auto chore = [task](Site& site, const Headway& headway) { rejoin(site, task, headway); };
    in_background({task.active_address, task.epoch}, chore, std::move(done));
  }

  // Answers with the outcome of the last attempt at the same goal.
  void in_background(const std::pair<Endpoint, Epoch>& goal, Chore chore, TaskDone done) {
    const bool fresh = std::exchange(goal_, goal) != goal;
    if (fresh) outcome_ = {.ok = true};
    answer(std::move(done), outcome_);
    if (!fresh && slow_.busy()) return;
    slow_.run(
        std::nullopt,
        [core = core_, chore = std::move(chore), timeout = timeout_](const Patience& patience) {
          chore(core->site, Headway(patience, timeout, nullptr));
        },
        [this](const TaskResult& result) {
          outcome_ = result;
          on_change_();
        });
  }

  void answer(TaskDone done, TaskResult result) {
    mailbox_.post([done = std::move(done), result = std::move(result)] { done(result); });
  }

  void watch(pid_t pid) {
    if (std::exchange(watched_, pid) == pid) return;
    if (postmaster_watch_.is_open()) postmaster_watch_.close();
    postmaster_ = pid != 0 ? open_pidfd(pid) : UniqueFd();
    identity_ = process_identity(pid, postmaster_);
    if (!postmaster_) return pid != 0 ? mailbox_.post(on_change_) : void();
    postmaster_watch_.assign(::fcntl(postmaster_.get(), F_DUPFD_CLOEXEC, 0));
    postmaster_watch_.async_wait(asio::posix::descriptor_base::wait_read, [this](std::error_code error) {
      if (!error) on_change_();
    });
  }

  std::shared_ptr<Core> core_;
  Duration timeout_;
  std::function<void()> on_change_;
  std::function<void()> on_progress_;
  Mailbox mailbox_;
  pid_t watched_ = 0;
  UniqueFd postmaster_;
  std::string identity_;
  asio::posix::stream_descriptor postmaster_watch_;
  bool stopped_ = false;
  bool killable_ = false;
  bool tasking_ = false;  // The quick lane's latest job is a task, and not a look.
  std::pair<Endpoint, Epoch> goal_;
  TaskResult outcome_{.ok = true};
  Lane quick_;
  Lane slow_;
  Lane killing_;
};

}  // namespace

std::unique_ptr<Preset> make_preset(asio::io_context& io, const ServiceSettings& settings,
                                    const ServiceEvents& events) {
  return std::make_unique<PostgresqlPreset>(io, settings, events);
}

}  // namespace tanist::controller::postgresql
