#include "controller/presets/postgresql/probe.h"

#include <optional>
#include <utility>

#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/worker.h"
#include "support/mailbox.h"

namespace tanist::controller::postgresql {
namespace {

// The probe's part on the worker.
class Visitor {
 public:
  explicit Visitor(const Settings& settings)
      : data_(settings.data_dir), credentials_(local_login(settings)) {}

  // With `login_time`, it waits only so long before it tells busy from dead.
  healthcheck::ProbeResult visit(const Deadline& deadline, std::optional<Duration> login_time) {
    using healthcheck::Outcome;
    try {
      const std::optional<Postmaster> postmaster = find_postmaster(data_);
      if (!postmaster) return {Outcome::not_responding, "it is not running"};
      if (!postmaster->ready()) return {Outcome::failed, "it takes no connections while it starts or stops"};
      if (log_in(*postmaster, login_time ? deadline.at_most(*login_time) : deadline)) return {};
      login_.waiting()->prove_postmaster(deadline);
      return {Outcome::busy, "it accepts connections, but a login waits, as it does for a lock"};
    } catch (const LoginRefused& refusal) {
      return {Outcome::refused, refusal.what()};
    } catch (const std::exception& failure) {
      return {has_sqlstate(failure.what()) ? Outcome::failed : Outcome::not_responding, failure.what()};
    }
  }

 private:
  // False while the login is still under way.
  bool log_in(const Postmaster& postmaster, const Deadline& deadline) {
    if (std::exchange(instance_, postmaster.instance) != postmaster.instance) login_.close();
    try {
      login_.get(credentials_, postmaster.socket, deadline);
    } catch (const Failure&) {
      if (login_.waiting() != nullptr) return false;
      throw;
    }
    login_.close();
    return true;
  }

  DataDirectory data_;
  Credentials credentials_;
  KeptConnection login_;
  std::string instance_;
};

class LoginProbe final : public healthcheck::Probe {
 public:
  LoginProbe(asio::io_context& io, const Settings& settings)
      : data_dir_(settings.data_dir),
        visitor_(std::make_shared<Visitor>(settings)),
        mailbox_(io),
        worker_(data_dir_) {}
  ~LoginProbe() override { deadline_.cancel(); }

  [[nodiscard]] std::string name() const override { return "postgresql " + data_dir_; }

  void start(Done done) override {
    deadline_ = Deadline();
    done_ = std::move(done);
    started_at_ = now();
    worker_.run(
        [this, visitor = visitor_, deadline = deadline_, login_time = login_time_, send = mailbox_.sender()] {
          send([this, deadline, result = visitor->visit(deadline, login_time)] {
            if (deadline.cancelled()) return;
            if (result.outcome != healthcheck::Outcome::busy) login_time_.reset();
            std::exchange(done_, nullptr)(result);
          });
        });
  }

  void cancel() override {
    deadline_.cancel();
    if (std::exchange(done_, nullptr)) login_time_ = (now() - started_at_) / 2;
  }

 private:
  std::string data_dir_;
  std::shared_ptr<Visitor> visitor_;
  Instant started_at_;
  std::optional<Duration> login_time_;  // Half the time that a run is given, known once one has run out.
  Mailbox mailbox_;
  Deadline deadline_;
  Done done_;
  Worker worker_;
};

}  // namespace

std::shared_ptr<healthcheck::Probe> make_probe(asio::io_context& io, const Settings& settings) {
  return std::make_shared<LoginProbe>(io, settings);
}

}  // namespace tanist::controller::postgresql
