#include "controller/presets/redis/probe.h"

#include <utility>

#include "controller/presets/redis/connection.h"

namespace tanist::controller::redis {
namespace {

healthcheck::ProbeResult judge_ping(const Reply& reply) {
  using healthcheck::Outcome;
  // A replica that serves no stale data says MASTERDOWN just when we need it to be a candidate.
  if (reply.ok() || reply.refusal == Refusal::stale) return {};
  if (!reply.answered()) return {Outcome::not_responding, reply.text};
  if (reply.refusal == Refusal::busy || reply.refusal == Refusal::disk_error)
    return {Outcome::busy, reply.text};
  return {reply.shuts_out() ? Outcome::refused : Outcome::failed, reply.text};
}

class RedisProbe final : public healthcheck::Probe {
 public:
  RedisProbe(asio::io_context& io, Settings login) : io_(io), login_(std::move(login)) {}

  [[nodiscard]] std::string name() const override { return "redis " + location_of(login_); }
  void start(Done done) override {
    connection_ = std::make_unique<Connection>(io_, login_, nullptr);
    ping(done, true);
  }
  void cancel() override { connection_.reset(); }

 private:
  void ping(const Done& done, bool may_retry) {
    connection_->call({"PING"}, [this, done, may_retry](const Reply& reply) {
      // A demotion drops every client, this one included.
      if (reply.kind == Reply::Kind::lost && may_retry) return ping(done, false);
      connection_.reset();
      done(judge_ping(reply));
    });
  }

  asio::io_context& io_;
  Settings login_;
  std::unique_ptr<Connection> connection_;
};

}  // namespace

std::shared_ptr<healthcheck::Probe> make_probe(asio::io_context& io, const Settings& login) {
  return std::make_shared<RedisProbe>(io, login);
}

}  // namespace tanist::controller::redis
