#pragma once

#include <functional>
#include <memory>
#include <string>

#include "controller/model/task.h"
#include "controller/presets/redis/connection.h"
#include "support/alarm.h"

namespace tanist::controller::redis {

// A sequence of commands under one deadline. It ends once, and replies that come afterwards are dropped.
// Callbacks run only while it is live, so they may refer to it and to its owner.
class Job : public std::enable_shared_from_this<Job> {
 public:
  using Done = std::function<void(TaskResult)>;

  static std::shared_ptr<Job> begin(asio::io_context& io, Connection& connection, Duration timeout,
                                    Done done);
  Job(asio::io_context& io, Connection& connection, Duration timeout, Done done);

  // Each of our commands can be repeated, so a connection that someone dropped gets a second chance.
  void ask(const Words& command, const OnReply& next, bool may_retry = true);
  // Fails the job unless the command succeeds.
  void require(const Words& command, const OnReply& next);
  // Runs `again` shortly, or fails the job with this reply if too little time is left.
  void retry(const std::string& command, const Reply& reply, std::function<void()> again);
  void renew_deadline();

  void finish(TaskResult result);
  void finish_soon(TaskResult result);
  void fail(const std::string& command, const Reply& reply);
  // Ends it without a word, and returns whom it would have told.
  Done abandon();

  [[nodiscard]] bool live() const { return static_cast<bool>(done_); }
  [[nodiscard]] std::string server() const { return connection_.name(); }

 private:
  asio::io_context& io_;
  Connection& connection_;
  Duration timeout_;
  Done done_;
  Instant due_;
  Alarm deadline_;
  Alarm retry_;
};

}  // namespace tanist::controller::redis
