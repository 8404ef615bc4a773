#include "controller/fencing/methods/http_fencer.h"

#include <algorithm>
#include <optional>
#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/core.h>

#include "config/commands.h"
#include "config/fencer_keys.h"
#include "config/sections.h"
#include "config/text.h"
#include "config/values.h"
#include "controller/fencing/methods/poll_until_confirmed.h"
#include "support/http/call.h"
#include "support/secrets.h"

// No detail repeats a path or a body, of a request or of an answer: any of them may hold a secret.
namespace tanist::controller {
namespace {

constexpr std::size_t kMaxVerificationAnswer = 1 << 20;

HttpRequest request_to(const HttpFencer& http, const healthcheck::HttpCheck& url, Duration timeout) {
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
  HttpAttempt(HttpFencer http, const FenceJob& job)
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

  void verify(const HttpFencer::Verification& wanted) {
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
  const HttpFencer http_;
  Duration timeout_;
  std::optional<std::string> refusal_;
  PollUntilConfirmed poll_;
  std::optional<HttpCall> call_;
};

std::unique_ptr<FenceAttempt> fence_by_http(const config::FenceMethod& settings, const FenceJob& job) {
  const auto& method = settings.as<HttpFencer>();
  return std::make_unique<HttpAttempt>(method, job);
}

std::unique_ptr<FenceAttempt> check_by_http(const config::FenceMethod& settings, const CheckJob& job) {
  const auto& method = settings.as<HttpFencer>();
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

config::NamedTexts read_request_headers(const config::Layers& keys) {
  config::NamedTexts headers;
  for (const auto& [name, field] : config::entries_of_both(keys, "headers")) {
    const std::string plain = config::lowered(name);
    if (!config::is_identifier(name, "-_.")) {
      field.refuse("is not the name of a header", "use letters, digits and -");
    } else if (plain == "authorization") {
      field.refuse("would keep a secret in this file", "use token_file, or user and password_file");
    } else if (absl::StrContains(" host connection content-length transfer-encoding user-agent ",
                                 " " + plain + " ")) {
      field.refuse("is a header that Tanist sets", "remove it");
    }
    std::erase_if(headers, [&](const auto& header) { return config::lowered(header.first) == plain; });
    headers[name] = config::read_one_line(field);
  }
  return headers;
}

void read_credentials(const config::Layers& keys, HttpFencer& http) {
  http.user = config::read_one_line(keys["user"]);
  http.password = config::read_secret(keys["password_file"]).value_or("");
  http.token = config::trimmed(config::read_secret(keys["token_file"]).value_or(""));
  if (keys["user"]) keys["password_file"].require("name the file that holds the user's password");
  if (keys["password_file"]) keys["user"].require("name the user whose password it is");
  if (absl::StrContains(http.user, ":"))
    keys["user"].refuse("holds a colon", "put the password in password_file");
  if (keys["user"] && keys["token_file"])
    keys["token_file"].refuse("is set, and so is user", "keep one of the two");
}

healthcheck::HttpCheck read_fencing_url(const config::Field& field, const HttpFencer& http) {
  field.require("write it like https://10.0.1.1/redfish/v1/Systems/1");
  const auto url = config::read_url(field, "use user and password_file");
  if (url && !url->tls && !is_loopback(url->address.host) && !(http.password + http.token).empty()) {
    field.warn("is not https, so the credentials travel in clear", "use https, with ca_file if need be");
  }
  return url.value_or(healthcheck::HttpCheck{});
}

std::optional<HttpFencer::Verification> read_verification(const config::Layers& keys,
                                                          const HttpFencer& http) {
  if (!keys["verify"]) return std::nullopt;
  const config::Layers verify{keys.shared["verify"], keys.own["verify"]};
  verify.shared.check_keys();
  verify.own.check_keys();
  verify["contains"].require("write the text that the answer has only once the host is off");
  return {{read_fencing_url(verify["url"], http), verify["contains"].word().value_or("")}};
}

std::vector<int> read_statuses(const config::Field& field, bool verified) {
  // 202 says only that the work will be done later.
  if (!field) return verified ? std::vector{200, 202, 204} : std::vector{200, 204};
  std::vector<int> statuses;
  for (const config::Field& item : field.is(config::Value::Kind::list) ? field.items() : std::vector{field}) {
    config::read_integer_into(statuses.emplace_back(), item, 200, 499);
    if (statuses.back() / 100 == 3)
      item.refuse("is a redirect, which fences nothing", "write the URL that it leads to");
  }
  return statuses;
}

config::FenceMethod read_http_method(const config::Layers& keys) {
  HttpFencer http{.headers = read_request_headers(keys),
                  .body = keys["body"].text().value_or(""),
                  .ca_file = config::read_existing_file(keys["ca_file"])};
  http.method = keys["method"].word().value_or(http.method);
  absl::AsciiStrToUpper(&http.method);
  if (!std::set<std::string>{"GET", "POST", "PUT", "PATCH", "DELETE"}.contains(http.method)) {
    keys["method"].refuse("is not a method", "write GET, POST, PUT, PATCH or DELETE");
  }
  read_credentials(keys, http);
  http.url = read_fencing_url(keys["url"], http);
  http.verify = read_verification(keys, http);
  http.statuses = read_statuses(keys["statuses"], http.verify.has_value());
  return http;
}

config::Fencer read_http_fencer(const config::Field& item, Duration timeout) {
  config::Fencer fencer = config::read_section_by_node(item, "http", read_http_method, timeout);
  config::require_distinct_nodes(item["http"]["nodes"], fencer, [](const config::FenceMethod& method) {
    const auto& http = method.as<HttpFencer>();
    return fmt::format("{}{} {}\n{}", to_text(http.url.address), http.url.target, http.body,
                       config::as_lines(http.headers));
  });
  return fencer;
}

std::string describe_http_method(const config::FenceMethod& method) {
  const auto& http = method.as<HttpFencer>();
  return fmt::format("{} to http{}://{}, {}", http.method, http.url.tls ? "s" : "", to_text(http.url.address),
                     http.verify ? "verified" : "not verified");
}

}  // namespace

FencerDescriptor http_fencer_descriptor() {
  return {.section = {.kind = HttpFencer::kKind,
                      .keys = {"fencing[].http", "fencing[].http.url", "fencing[].http.method",
                               "fencing[].http.headers", "fencing[].http.body", "fencing[].http.user",
                               "fencing[].http.password_file", "fencing[].http.token_file",
                               "fencing[].http.ca_file", "fencing[].http.statuses", "fencing[].http.verify",
                               "fencing[].http.verify.url", "fencing[].http.verify.contains",
                               "fencing[].http.timeout", "fencing[].http.nodes"},
                      .read = read_http_fencer,
                      .describe = describe_http_method},
          .fence = fence_by_http,
          .check = check_by_http};
}

}  // namespace tanist::controller
