#include "controller/services/redis/preset.h"

#include <csignal>
#include <utility>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <fmt/core.h>

#include "controller/services/local_server.h"
#include "controller/services/redis/connection.h"
#include "controller/services/redis/demotion.h"
#include "controller/services/redis/info.h"
#include "controller/services/redis/warnings.h"
#include "support/log.h"
#include "support/timer.h"

namespace tanist::controller::redis {
namespace {

// Looks stop piling up behind a frozen server at this depth, which leaves room for tasks.
constexpr std::size_t kMaxUnansweredForLook = 16;
constexpr Duration kLoadingRetryDelay = 20ms;
// Each look renews a pause. Should the guard be replaced, one must last until the handover is over.
constexpr Duration kMargin = 10s;

// A look, task or kill. It ends once, and the replies that come for it afterwards are dropped.
struct Errand {
  Errand(asio::io_context& io, Service::TaskDone on_done) : deadline(io), done(std::move(on_done)) {}

  void finish(TaskResult result) {
    if (done) abandon()(std::move(result));
  }

  Service::TaskDone abandon() {
    deadline.cancel();
    return std::exchange(done, nullptr);
  }

  Timer deadline;
  Service::TaskDone done;
  bool unhurried = false;
};
using JobPtr = std::shared_ptr<Errand>;

class RedisService final : public Preset {
 public:
  RedisService(asio::io_context& io, const ServiceSettings& settings, const ServiceEvents& events)
      : io_(io),
        name_("Redis at " + location_of(std::get<config::Redis>(*settings.preset))),
        timeout_(settings.hooks.timeout),
        has_kill_hook_(settings.hooks.kill.has_value()),
        pause_(settings.handover_timeout + kMargin),
        on_change_(events.on_change),
        connection_(io, std::get<config::Redis>(*settings.preset), on_change_),
        process_watch_(io),
        retry_(io) {}

  void look(Epoch /*epoch*/, LookDone done) override {
    seen_ = {};
    look_ = begin([this, done = std::move(done)](TaskResult result) {
      seen_.killable = process_ && send_signal(process_, 0);
      done({seen_, std::move(result.detail), identity_});
    });
    if (connection_.unanswered() >= kMaxUnansweredForLook)
      return fail_soon(look_, name_ + " does not answer");
    read_info(look_);
  }

  void cancel_look() override {
    if (look_) look_->abandon();
  }

  void perform(const Task& task, TaskDone done) override {
    const JobPtr job = task_ = begin(std::move(done));
    switch (task.kind) {
      case TaskKind::promote:
        return require(job, {"REPLICAOF", "NO", "ONE"}, [this, job](const Reply&) { unpause(job); });
      case TaskKind::drain:
        return require(job, pause_words(), [this, job](const Reply&) {
          paused_ = true;
          job->finish({.ok = true});
        });
      case TaskKind::demote:
        job->unhurried = task.unhurried;
        return demote(job);
      case TaskKind::follow:
        return follow(job, {"REPLICAOF", task.active_address.host, std::to_string(task.active_address.port)});
      case TaskKind::detach:
        return detach(job);
      case TaskKind::prepare:
      case TaskKind::tend:
      case TaskKind::hold:
      case TaskKind::resume:
      case TaskKind::relieve:
      case TaskKind::save:
        return asio::post(io_, [job] { job->finish({.ok = true}); });
    }
  }

  void tidy_after_hook(const Task& task, TaskDone done) override {
    const JobPtr job = task_ = begin(std::move(done));
    if (task.kind == TaskKind::promote) return unpause(job);
    if (!paused_) return asio::post(io_, [job] { job->finish({.ok = true}); });
    // The hook's word is not enough to let the paused writes go.
    when_replica(job, [this, job] { drop_clients(job); }, {.detail = name_ + " is still a primary"});
  }

  void cancel_task() override {
    if (!task_ || !task_->done) return;
    withdraw_unsent();
    asio::post(io_, [done = task_->abandon()] { done({.detail = "it was cut short"}); });
  }

  void kill(Epoch /*epoch*/, TaskDone done) override {
    kill_ = begin(std::move(done));
    if (!process_ || !send_signal(process_, SIGKILL))
      fail_soon(kill_, name_ + " has no process that we may kill");
  }

  bool inherit(const std::string& process) override {
    watch_process(pidfd_of_identity(process));
    return static_cast<bool>(process_);
  }

  void reload(const ServiceSettings& settings) override { timeout_ = settings.hooks.timeout; }

 private:
  JobPtr begin(TaskDone done) {
    auto job = std::make_shared<Errand>(io_, std::move(done));
    restart_deadline(job);
    return job;
  }

  void restart_deadline(const JobPtr& job) {
    job->deadline.expires_after(timeout_);
    job->deadline.async_wait([this, job](std::error_code error) {
      if (error || !job->done) return;
      withdraw_unsent();
      job->finish({.detail = fmt::format("{} did not respond within {}", name_, to_text(timeout_))});
    });
  }

  // A command that we have given up on must not reach a server that starts later.
  void withdraw_unsent() {
    if (!connection_.ready()) connection_.close();
  }

  void fail_soon(const JobPtr& job, const std::string& why) {
    asio::post(io_, [job, why] { job->finish({.detail = why}); });
  }

  void fail(const JobPtr& job, const std::string& command, const Reply& reply) {
    job->finish({.detail = fmt::format("{} failed on {}: {}", command, name_, reply.text)});
  }

  // Each of our commands can be repeated, so a connection that someone dropped gets a second chance.
  void ask(const JobPtr& job, const Words& command, const OnReply& next, bool may_retry = true) {
    connection_.call(command, [this, job, command, next, may_retry](const Reply& reply) {
      if (!job->done) return;
      reply.kind == Reply::Kind::lost&& may_retry ? ask(job, command, next, false) : next(reply);
    });
  }

  void require(const JobPtr& job, const Words& command, const OnReply& next) {
    ask(job, command, [this, job, name = command.front(), next](const Reply& reply) {
      reply.ok() ? next(reply) : fail(job, name, reply);
    });
  }

  [[nodiscard]] Words pause_words() const {
    return {"CLIENT", "PAUSE", std::to_string(to_millis(pause_)), "WRITE"};
  }

  void demote(const JobPtr& job) {
    ask(job, replicate_nobody(), [this, job](const Reply& reply) {
      if (reply.ok()) return drop_clients(job);
      if (!reply.text.starts_with("LOADING")) return fail(job, "REPLICAOF", reply);
      require(job, {"INFO", "replication"}, [this, job](const Reply& info) {
        Info(info.text).text("role") == "slave" ? drop_clients(job) : demote_after_loading(job);
      });
    });
  }

  // The pause covers the moment between the end of loading and our next attempt.
  void demote_after_loading(const JobPtr& job) {
    ask(job, pause_words(), [this, job](const Reply& pause) {
      // It takes no writes, and killing it would only start the loading over.
      if (pause.ok() && job->unhurried) restart_deadline(job);
      retry_.expires_after(kLoadingRetryDelay);
      retry_.async_wait([this, job](std::error_code error) {
        if (!error && job->done) demote(job);
      });
    });
  }

  void follow(const JobPtr& job, const Words& replicaof) {
    const auto point = [this, job, replicaof] {
      require(job, replicaof,
              [this, job](const Reply&) { paused_ ? drop_clients(job) : job->finish({.ok = true}); });
    };
    ask(job, {"ROLE"}, [this, job, point](const Reply& role) {
      // Between attempts a replica idles for up to a second, unless it is given a different address.
      const bool idling = role.items.size() > 3 && role.items[3] == "connect";
      if (idling) connection_.call(replicate_nobody(), [](const Reply&) {});
      point();
    });
  }

  void detach(const JobPtr& job) {
    const auto point = [this, job] {
      require(job, replicate_nobody(), [job](const Reply&) { job->finish({.ok = true}); });
    };
    when_replica(job, point, {.ok = true});
  }

  void when_replica(const JobPtr& job, const std::function<void()>& next, const TaskResult& otherwise) {
    require(job, {"INFO", "replication"}, [job, next, otherwise](const Reply& info) {
      Info(info.text).text("role") == "slave" ? next() : job->finish(otherwise);
    });
  }

  // The role has changed by now, so a failure here is no reason to have the server killed.
  void drop_clients(const JobPtr& job) {
    ask(job, {"CLIENT", "KILL", "TYPE", "normal"}, [this, job](const Reply& reply) {
      if (!reply.ok()) log::warn("CLIENT KILL failed on {}: {}.", name_, reply.text);
      unpause(job);
    });
  }

  void unpause(const JobPtr& job) {
    paused_ = false;
    ask(job, {"CLIENT", "UNPAUSE"}, [this, job](const Reply& reply) {
      if (!reply.ok()) log::warn("CLIENT UNPAUSE failed on {}: {}.", name_, reply.text);
      job->finish({.ok = true});
    });
  }

  void read_info(const JobPtr& job) {
    ask(job, {"INFO"}, [this, job](const Reply& reply) {
      // A process that lives on without its listener may still serve the clients that it has.
      if (reply.kind == Reply::Kind::no_listener && (!process_ || has_exited(process_))) {
        seen_.role = ServiceRole::stopped;
        return job->finish({.ok = true});
      }
      if (!reply.ok()) return fail(job, "INFO", reply);
      const Info info(reply.text);
      seen_ = info.observation();
      if (seen_.role == ServiceRole::unknown) return job->finish({.detail = name_ + " reports no role"});
      if (seen_.instance != instance_ && connection_.ready()) meet(info);
      if (paused_) connection_.call(pause_words(), [](const Reply&) {});
      job->finish({.ok = true});
    });
  }

  void meet(const Info& info) {
    if (!instance_.empty()) paused_ = false;  // The pause ended with the server before this one.
    instance_ = info.text("run_id");
    const auto pid = static_cast<pid_t>(info.number("process_id"));
    watch_process(pidfd_of_peer(connection_.descriptor(), pid));
    identity_ = process_identity(pid, process_);
    if (std::exchange(reviewed_, true)) return;
    warn_of_unsafe_settings(connection_, name_);
    if (!has_kill_hook_ && !(process_ && send_signal(process_, 0))) {
      log::warn("{} cannot be killed from here, so nothing stops it if a demotion hangs: set hooks.kill.",
                name_);
    }
  }

  // The connection alone would not do: a child that is saving keeps it open after the server's death.
  void watch_process(UniqueFd pidfd) {
    if (process_watch_.is_open()) process_watch_.close();
    process_ = std::move(pidfd);
    if (!process_) return;
    process_watch_.assign(::fcntl(process_.get(), F_DUPFD_CLOEXEC, 0));
    await_exit();
  }

  void await_exit() {
    process_watch_.async_wait(asio::posix::descriptor_base::wait_read, [this](std::error_code error) {
      if (error || !process_) return;
      if (!has_exited(process_)) return await_exit();
      process_ = UniqueFd();
      connection_.close();
      if (kill_) kill_->finish({.ok = true});
      on_change_();
    });
  }

  asio::io_context& io_;
  std::string name_;
  Duration timeout_;
  bool has_kill_hook_;
  Duration pause_;
  std::function<void()> on_change_;
  Connection connection_;
  std::string instance_;  // The run_id that process_ was sought for.
  UniqueFd process_;      // The server, when that is proved.
  std::string identity_;
  asio::posix::stream_descriptor process_watch_;
  Timer retry_;
  JobPtr look_;
  JobPtr task_;
  JobPtr kill_;
  Observation seen_;
  bool paused_ = false;
  bool reviewed_ = false;
};

}  // namespace

std::unique_ptr<Preset> make_preset(asio::io_context& io, const ServiceSettings& settings,
                                    const ServiceEvents& events) {
  return std::make_unique<RedisService>(io, settings, events);
}

}  // namespace tanist::controller::redis
