#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "controller/fencing/fencer.h"
#include "controller/fencing/methods/poll_until_confirmed.h"
#include "support/http/call.h"
#include "support/secrets.h"

// No detail repeats a path or a body, of a request or of an answer: any of them may hold a secret.
namespace tanist::controller {
namespace {

constexpr std::size_t kMaxVerificationAnswer = 1 << 20;

HttpRequest request_to(const config::HttpFencer& http, const healthcheck::HttpCheck& url, Duration timeout) {
  HttpRequest request{.tls = url.tls,
                      .ca_file = http.ca_file,
                      .address = url.address,
                      .target = url.target,
                      .headers = {http.headers.begin(), http.headers.end()},
                      .timeout = timeout};
  if (!http.token.empty()) request.headers.emplace_back("Authorization", "Bearer " + http.token);
  if (!http.user.empty())
    request.headers.emplace_back("Authorization", "Basic " + to_base64(http.user + ":" + http.password));
  return request;
}

std::optional<std::string> fault_in(const HttpResult& result) {
  if (result.failure) return "failed: " + result.failure->cause;
  if (result.status / 100 != 2) return fmt::format("was answered with status {}", result.status);
  return std::nullopt;
}

class HttpAttempt : public FenceAttempt {
 public:
  HttpAttempt(config::HttpFencer http, const FenceJob& job)
      : loop_(job.loop),
        http_(std::move(http)),
        timeout_(job.timeout),
        poll_(job, "the request to " + to_text(http_.url.address)) {
    HttpRequest order = request_to(http_, http_.url, timeout_);
    order.method = http_.method;
    order.body = http_.body;
    call_.emplace(loop_, std::move(order), [this](const HttpResult& result) { on_answer(result); });
  }

 private:
  // Some servers refuse to turn off what is off already, so a refusal earns one verification.
  void on_answer(const HttpResult& result) {
    if (result.failure) return poll_.conclude(FenceVerdict::failed, "failed: " + result.failure->cause);
    const bool expected = std::ranges::find(http_.statuses, result.status) != http_.statuses.end();
    const std::string clause = fmt::format("was answered with status {}", result.status);
    if (!http_.verify) return poll_.conclude(expected ? FenceVerdict::fenced : FenceVerdict::failed, clause);
    if (!expected) refusal_ = clause;
    poll_.note("its verification got no answer");
    verify(*http_.verify);
  }

  void verify(const config::HttpFencer::Verification& wanted) {
    HttpRequest question = request_to(http_, wanted.url, timeout_);
    question.max_body = kMaxVerificationAnswer;
    call_.emplace(loop_, std::move(question), [this, &wanted](const HttpResult& result) {
      const std::optional<std::string> doubt = doubt_in(result, wanted.contains);
      if (!doubt) return poll_.conclude(FenceVerdict::fenced, "is verified to have had its effect");
      if (refusal_) return poll_.conclude(FenceVerdict::failed, *refusal_);
      poll_.ask_again("its verification " + *doubt, [this, &wanted] { verify(wanted); });
    });
  }

  static std::optional<std::string> doubt_in(const HttpResult& result, const std::string& text) {
    if (auto fault = fault_in(result)) return fault;
    if (result.body.find(text) == std::string::npos) return "does not show the expected text";
    return std::nullopt;
  }

  asio::io_context& loop_;
  const config::HttpFencer http_;
  Duration timeout_;
  std::optional<std::string> refusal_;
  PollUntilConfirmed poll_;
  std::optional<HttpCall> call_;
};

}  // namespace

std::unique_ptr<FenceAttempt> start_fencer(const config::HttpFencer& method, const FenceJob& job) {
  return std::make_unique<HttpAttempt>(method, job);
}

std::unique_ptr<FenceAttempt> start_check(const config::HttpFencer& method, const CheckJob& job) {
  if (!method.verify) return settle_check(job, Readiness::unchecked, "it has no verify request");
  // Some devices act on a GET.
  if (method.verify->url.address == method.url.address && method.verify->url.target == method.url.target)
    return settle_check(job, Readiness::unchecked, "its verify request goes to the URL that fences");
  HttpRequest question = request_to(method, method.verify->url, job.timeout);
  question.max_body = kMaxVerificationAnswer;
  const auto report = [server = to_text(question.address), off = method.verify->contains,
                       done = job.done](const HttpResult& result) {
    std::optional<std::string> fault = fault_in(result);
    if (!fault && result.body.find(off) != std::string::npos) fault = kSeenOffWhileUp;
    done(fault ? Readiness::failing : Readiness::ready,
         fmt::format("the verify request to {} {}", server, fault.value_or("was answered")));
  };
  return std::make_unique<SingleStep<HttpCall>>(job.loop, std::move(question), report);
}

}  // namespace tanist::controller
