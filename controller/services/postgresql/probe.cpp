#include "controller/services/postgresql/probe.h"

#include <optional>
#include <string_view>
#include <utility>

#include "controller/services/postgresql/connection.h"
#include "controller/services/postgresql/postmaster.h"
#include "controller/services/postgresql/worker.h"
#include "support/mailbox.h"

namespace tanist::controller::postgresql {
namespace {

// One backend may be stuck while a new one would get through.
constexpr Duration kLongestLogin = 10s;

// Only an error that the server sent has one, between two colons. The words around it may be in any language.
bool has_sqlstate(std::string_view error) {
  constexpr std::string_view kBefore = ":  ";
  constexpr std::size_t kLength = 5;
  const std::size_t found = error.find(kBefore);
  return found != std::string_view::npos && error.substr(found + kBefore.size()).find(": ") == kLength;
}

// The probe's part on the worker.
class Visitor {
 public:
  explicit Visitor(const config::Postgresql& settings)
      : data_(settings.data_dir), credentials_{settings.user, settings.password} {}

  // With `login_time`, it waits only so long before it tells busy from dead.
  healthcheck::ProbeResult visit(const Patience& patience, std::optional<Duration> login_time) {
    using healthcheck::Outcome;
    try {
      const std::optional<Postmaster> postmaster = find_postmaster(data_);
      if (!postmaster) return {Outcome::not_responding, "it is not running"};
      if (!postmaster->ready()) return {Outcome::failed, "it takes no clients yet, or any more"};
      if (log_in(*postmaster, login_time ? patience.at_most(*login_time) : patience)) return {};
      login_->prove_postmaster(patience);
      return {Outcome::busy, "it accepts connections, but a login waits, as it does for a lock"};
    } catch (const LoginRefused& refusal) {
      return {Outcome::refused, refusal.what()};
    } catch (const std::exception& failure) {
      return {has_sqlstate(failure.what()) ? Outcome::failed : Outcome::not_responding, failure.what()};
    }
  }

 private:
  // False while the login is still under way.
  bool log_in(const Postmaster& postmaster, const Patience& patience) {
    if (!login_ || !login_->logging_in() || instance_ != postmaster.instance ||
        now() >= began_at_ + kLongestLogin) {
      login_.emplace(credentials_, postmaster.socket);
      instance_ = postmaster.instance;
      began_at_ = now();
    }
    try {
      login_->log_in(patience);
    } catch (const Failure&) {
      if (login_->logging_in()) return false;
      throw;
    }
    login_.reset();
    return true;
  }

  DataDirectory data_;
  Credentials credentials_;
  std::optional<Connection> login_;
  std::string instance_;
  Instant began_at_;
};

class LoginProbe final : public healthcheck::Probe {
 public:
  LoginProbe(asio::io_context& io, const config::Postgresql& settings)
      : data_dir_(settings.data_dir),
        visitor_(std::make_shared<Visitor>(settings)),
        mailbox_(io),
        worker_(data_dir_) {}
  ~LoginProbe() override { patience_.cancel(); }

  [[nodiscard]] std::string name() const override { return "postgresql " + data_dir_; }

  void start(Done done) override {
    patience_ = Patience();
    done_ = std::move(done);
    started_at_ = now();
    worker_.run(
        [this, visitor = visitor_, patience = patience_, login_time = login_time_, send = mailbox_.sender()] {
          send([this, patience, result = visitor->visit(patience, login_time)] {
            if (patience.cancelled()) return;
            if (result.outcome != healthcheck::Outcome::busy) login_time_.reset();
            std::exchange(done_, nullptr)(result);
          });
        });
  }

  void cancel() override {
    patience_.cancel();
    if (std::exchange(done_, nullptr)) login_time_ = (now() - started_at_) / 2;
  }

 private:
  std::string data_dir_;
  std::shared_ptr<Visitor> visitor_;
  Instant started_at_;
  std::optional<Duration> login_time_;  // Half the time that a run is given, known once one has run out.
  Mailbox mailbox_;
  Patience patience_;
  Done done_;
  Worker worker_;
};

}  // namespace

std::shared_ptr<healthcheck::Probe> make_probe(asio::io_context& io, const config::Postgresql& settings) {
  return std::make_shared<LoginProbe>(io, settings);
}

}  // namespace tanist::controller::postgresql
