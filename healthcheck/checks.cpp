#include "healthcheck/checks.h"

#include <optional>

#include <fmt/core.h>
#include <sysexits.h>

#include "support/dial.h"
#include "support/http/call.h"
#include "support/overloaded.h"

namespace tanist::healthcheck {
namespace {

// How a shell says that it could not run a program.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kTooManyRequests = 429;

ProbeResult judge(const std::optional<NetworkFailure>& failure) {
  if (!failure) return {};
  return {failure->local ? Outcome::could_not_run : Outcome::not_responding, failure->cause};
}

ProbeResult judge(const HttpResult& result) {
  if (result.failure) return judge(result.failure);
  if (result.status >= 200 && result.status <= 299) return {};
  return {result.status == kTooManyRequests ? Outcome::refused : Outcome::failed,
          fmt::format("answered with status {}", result.status)};
}

ProbeResult judge(const ProcessResult& result) {
  using End = ProcessResult::End;
  if (result.ok()) return {};
  if (result.end == End::timed_out) return {Outcome::not_responding, result.clause};
  if (result.end == End::exited && result.code == EX_TEMPFAIL) return {Outcome::busy, result.clause};
  if (result.end == End::exited && result.code == EX_NOPERM) return {Outcome::refused, result.clause};
  const bool missing =
      result.end == End::exited && (result.code == kNotExecutable || result.code == kNotFound);
  return {missing || result.end == End::not_started ? Outcome::could_not_run : Outcome::failed,
          result.clause};
}

// A probe that is one operation, which stops when it is destroyed.
template <typename Operation>
class OperationProbe : public Probe {
 public:
  using Begin = std::function<std::unique_ptr<Operation>(Done)>;

  OperationProbe(std::string name, Begin begin) : name_(std::move(name)), begin_(std::move(begin)) {}

  [[nodiscard]] std::string name() const override { return name_; }

  void start(Done done) override {
    operation_ = begin_([this, done = std::move(done)](ProbeResult result) {
      const auto finished = std::move(operation_);  // No connection stays open between rounds.
      done(std::move(result));
    });
  }

  void cancel() override { operation_.reset(); }

 private:
  std::string name_;
  Begin begin_;
  std::unique_ptr<Operation> operation_;
};

auto judge_for(Probe::Done done) {
  return [done = std::move(done)](const auto& result) { done(judge(result)); };
}

std::shared_ptr<Probe> tcp_probe(asio::io_context& loop, const TcpCheck& check) {
  return std::make_shared<OperationProbe<Dial>>(
      "tcp " + to_text(check.address), [&loop, check](Probe::Done done) {
        return std::make_unique<Dial>(loop, check.address, judge_for(std::move(done)));
      });
}

std::shared_ptr<Probe> http_probe(asio::io_context& loop, const HttpCheck& check, Duration timeout) {
  const HttpRequest request{
      .tls = check.tls, .address = check.address, .target = check.target, .timeout = timeout};
  // The query is left out, as it may hold a secret.
  std::string name = fmt::format("{}://{}{}", check.tls ? "https" : "http", to_text(check.address),
                                 check.target.substr(0, check.target.find('?')));
  return std::make_shared<OperationProbe<HttpCall>>(std::move(name), [&loop, request](Probe::Done done) {
    return std::make_unique<HttpCall>(loop, request, judge_for(std::move(done)));
  });
}

// Named by its place in the list, as its text may hold a secret.
std::shared_ptr<Probe> command_probe(asio::io_context& loop, const CommandCheck& check, Duration timeout,
                                     const Environment& environment, std::size_t number) {
  return std::make_shared<OperationProbe<Process>>(
      fmt::format("the command of check {}", number),
      [&loop, check, timeout, &environment](Probe::Done done) {
        const ProcessOptions options{.environment = environment, .timeout = timeout};
        return std::make_unique<Process>(loop, check.command, options, judge_for(std::move(done)));
      });
}

}  // namespace

std::vector<std::shared_ptr<Probe>> make_probes(asio::io_context& loop, const Settings& settings,
                                                const Environment& environment) {
  std::vector<std::shared_ptr<Probe>> probes;
  const Overloaded make{
      [&](const TcpCheck& check) { return tcp_probe(loop, check); },
      [&](const HttpCheck& check) { return http_probe(loop, check, settings.timeout); },
      [&](const CommandCheck& check) {
        return command_probe(loop, check, settings.timeout, environment, probes.size() + 1);
      },
  };
  probes.reserve(settings.checks.size());
  for (const Check& check : settings.checks) probes.push_back(std::visit(make, check));
  return probes;
}

}  // namespace tanist::healthcheck
