#include "controller/presets/redis/job.h"

#include <utility>

#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <fmt/core.h>

namespace tanist::controller::redis {
namespace {

constexpr Duration kRetryDelay = 20ms;

}  // namespace

std::shared_ptr<Job> Job::begin(asio::io_context& io, Connection& connection, Duration timeout, Done done) {
  auto job = std::make_shared<Job>(io, connection, timeout, std::move(done));
  job->renew_deadline();
  return job;
}

Job::Job(asio::io_context& io, Connection& connection, Duration timeout, Done done)
    : io_(io),
      connection_(connection),
      timeout_(timeout),
      done_(std::move(done)),
      deadline_(io),
      retry_(io) {}

void Job::ask(const Words& command, const OnReply& next, bool may_retry) {
  connection_.call(command, [self = shared_from_this(), command, next, may_retry](const Reply& reply) {
    if (!self->live()) return;
    if (may_retry && reply.kind == Reply::Kind::lost) return self->ask(command, next, false);
    next(reply);
  });
}

void Job::require(const Words& command, const OnReply& next) {
  const std::string name = command.front() == "CLIENT" ? "CLIENT " + command.at(1) : command.front();
  ask(command, [this, name, next](const Reply& reply) { reply.ok() ? next(reply) : fail(name, reply); });
}

void Job::retry(const std::string& command, const Reply& reply, std::function<void()> again) {
  if (Clock::now() + 2 * kRetryDelay >= due_) return fail(command, reply);
  retry_.after(kRetryDelay, std::move(again));
}

void Job::renew_deadline() {
  due_ = Clock::now() + timeout_;
  deadline_.at(due_, [this] {
    connection_.withdraw_unsent();
    finish({.detail = fmt::format("{} did not respond within {}", server(), to_text(timeout_))});
  });
}

void Job::finish(TaskResult result) {
  if (live()) abandon()(std::move(result));
}

void Job::finish_soon(TaskResult result) {
  asio::post(io_, [self = shared_from_this(), result = std::move(result)] { self->finish(result); });
}

void Job::fail(const std::string& command, const Reply& reply) {
  finish({.detail = fmt::format("{} failed on {}: {}", command, server(), reply.text),
          .refused = reply.kind == Reply::Kind::error});
}

Job::Done Job::abandon() {
  deadline_.cancel();
  retry_.cancel();
  return std::exchange(done_, nullptr);
}

}  // namespace tanist::controller::redis
