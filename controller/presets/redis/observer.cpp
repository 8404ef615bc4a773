#include "controller/presets/redis/observer.h"

#include <utility>

#include "support/log.h"

namespace tanist::controller::redis {
namespace {

// Two samples tell a working server from a hung one, well before the guard gives up on a look.
constexpr Duration kSampleInterval = 300ms;
// More than an idle server spends on its chores between two samples.
constexpr Duration kVisibleWork = 20ms;

}  // namespace

Observer::Observer(asio::io_context& io, Connection& connection, Rights& rights, ServerProcess& process)
    : io_(io),
      connection_(connection),
      process_(process),
      review_(io, connection, rights),
      link_(io, connection),
      silence_(io) {}

void Observer::configure(const config::Hooks& hooks) {
  timeout_ = hooks.timeout;
  has_kill_hook_ = hooks.kill.has_value();
  review_.configure(hooks);
}

void Observer::look(std::function<void(LookResult)> done) {
  cancel();
  seen_ = {};
  look_ = Job::begin(io_, connection_, timeout_, [this, done = std::move(done)](TaskResult result) {
    silence_.cancel();
    seen_.killable = seen_.local = process_.signal(0);
    done({seen_, std::move(result.detail), process_.identity()});
  });
  watch_silence(std::nullopt);
  if (!awaiting_info_) send_info(true);
}

void Observer::cancel() {
  silence_.cancel();
  if (look_) look_->abandon();
}

void Observer::send_info(bool may_retry) {
  awaiting_info_ = true;
  connection_.call({"INFO"}, [this, asker = look_, may_retry](const Reply& reply) {
    awaiting_info_ = false;
    if (!look_->live()) return;
    // The answer to an earlier look may be from before a task.
    if (asker != look_) return send_info(true);
    if (may_retry && reply.kind == Reply::Kind::lost) return send_info(false);
    reply.ok() ? on_info(reply) : on_failure(reply);
  });
}

void Observer::on_info(const Reply& reply) {
  const auto info = std::make_shared<const Info>(reply.text);
  if (info->role() == ServiceRole::unknown)
    return look_->finish({.detail = connection_.name() + " reports no role"});
  if (info->instance() != instance_ && connection_.ready()) meet(*info);
  review_.ensure(*look_, [this, info] {
    seen_ = info->observation();
    review_.add_findings(*info, seen_);
    seen_.link_error = link_.cause(*info, seen_);
    look_->finish({.ok = true});
  });
}

void Observer::on_failure(const Reply& reply) {
  // A process that lives on without its listener may still serve the clients that it has.
  if (process_.exited() || (reply.kind == Reply::Kind::no_listener && !process_.running()))
    return report_stopped();
  if (reply.refusal == Refusal::busy) {
    seen_ = {.strain = Strain::busy, .strain_cause = "a script or a module's command is running"};
  } else if (reply.shuts_out()) {
    seen_ = {.strain = Strain::refusing, .strain_cause = reply.text};
  }
  look_->fail("INFO", reply);
}

// A server in its place that does not say who it is must not hide that the one we knew has died.
void Observer::report_stopped() {
  if (process_.exited()) process_.forget();
  seen_ = {.role = ServiceRole::stopped};
  look_->finish({.ok = true});
}

void Observer::meet(const Info& info) {
  instance_ = info.instance();
  review_.forget();
  process_.adopt_peer(connection_.descriptor(), static_cast<pid_t>(info.number("process_id")));
  if (std::exchange(warned_, true) || has_kill_hook_ || process_.signal(0)) return;
  log::warn("{} cannot be killed from here, so nothing stops it if a demotion hangs: set hooks.kill.",
            connection_.name());
}

void Observer::watch_silence(std::optional<Duration> work_before) {
  silence_.after(kSampleInterval, [this, work_before] {
    if (process_.exited()) return report_stopped();
    const std::optional<Duration> work = process_.work_done();
    if (!work || !work_before || *work - *work_before < kVisibleWork) return watch_silence(work);
    seen_ = {.strain = Strain::busy, .strain_cause = "a long command or script is running"};
    look_->finish({.detail = connection_.name() + " is too busy to answer"});
  });
}

}  // namespace tanist::controller::redis
