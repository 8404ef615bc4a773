#include "controller/api/status_client.h"

#include <utility>

#include <asio/io_context.hpp>
#include <fmt/core.h>

#include "controller/api/bodies.h"
#include "controller/api/operator_routes.h"
#include "controller/api/status_server.h"
#include "controller/doctor/bodies.h"
#include "support/http/call.h"
#include "support/log.h"

namespace tanist::controller {
namespace {

constexpr Duration kFetchTimeout = 5s;
constexpr std::size_t kMaxSidecarAnswer = 4 << 20;

Endpoint reachable_address(const config::Status& server) {
  return is_wildcard(server.listen.host) ? Endpoint{"127.0.0.1", server.listen.port} : server.listen;
}

HttpResult call_sidecar(const config::Status& server, HttpRequest request) {
  request.address = reachable_address(server);
  request.max_body = kMaxSidecarAnswer;
  request.credentials = server.tls.for_calls();
  request.certified_host = server.advertised.host;
  asio::io_context loop;
  HttpResult result;
  const HttpCall call(loop, request, [&](const HttpResult& finished) {
    result = finished;
    loop.stop();
  });
  loop.run();
  if (!result.failure) return result;
  throw StatusClientError(
      fmt::format("no answer from the sidecar at {}: {}", to_text(request.address), result.failure->cause));
}

[[noreturn]] void reject_answer(const config::Status& server, const HttpResult& result) {
  const std::string address = to_text(reachable_address(server));
  if (const auto cause = decode_refusal(result.body))
    throw StatusClientError(
        fmt::format("the sidecar at {} answered {}: {}", address, result.status, log::one_line(*cause)));
  throw StatusClientError(
      fmt::format("the server at {} answered {}, but not as a sidecar would", address, result.status));
}

FetchedStatus fetch_route(const config::Status& server, const std::string& route) {
  HttpResult result = call_sidecar(server, {.target = route, .timeout = kFetchTimeout});
  std::optional<Status> status = decode_status(result.body);
  std::optional<std::vector<FencerReadiness>> fencers = decode_fencers(result.body);
  if (result.status != 200 || !status || !fencers) reject_answer(server, result);
  return {result.body, std::move(*status), std::move(*fencers), decode_ensemble(result.body)};
}

OperatorReply post_order(const config::Status& server, const std::string& route, const std::string& body) {
  // A frozen sidecar still accepts connections. Find that out in seconds, before the long wait, and
  // leave it no order to carry out when it wakes.
  fetch_status(server);
  HttpRequest post{.method = "POST",
                   .target = route,
                   .headers = {{"Content-Type", "application/json"}},
                   .body = body,
                   .timeout = kHandoverTimeout + kFetchTimeout};
  if (!server.token.empty()) post.headers.emplace_back("Authorization", "Bearer " + server.token);
  const HttpResult result = call_sidecar(server, std::move(post));
  const std::optional<OperatorReply> outcome = decode_operator_reply(result.body);
  if (!outcome) reject_answer(server, result);
  return *outcome;
}

}  // namespace

FetchedStatus fetch_status(const config::Status& server) { return fetch_route(server, "/status"); }
FetchedStatus fetch_cluster(const config::Status& server) { return fetch_route(server, "/cluster?ensemble"); }

FetchedDiagnosis fetch_diagnosis(const config::Status& server) {
  HttpResult result = call_sidecar(server, {.target = "/doctor", .timeout = kFetchTimeout});
  std::optional<Diagnosis> diagnosis = decode_diagnosis(result.body);
  if (!diagnosis) reject_answer(server, result);
  return {std::move(result.body), std::move(*diagnosis)};
}

FetchedHistory fetch_history(const config::Status& server) {
  HttpResult result = call_sidecar(server, {.target = "/history", .timeout = kFetchTimeout});
  std::optional<std::vector<HistoryEntry>> entries = decode_history(result.body);
  if (result.status != 200 || !entries) reject_answer(server, result);
  return {std::move(result.body), std::move(*entries)};
}

OperatorReply post_request(const config::Status& server, const OperatorRequest& request) {
  const OperatorPost post = encode_operator_request(request);
  for (;;) {
    OperatorReply outcome = post_order(server, post.path, post.body);
    if (!outcome.pending) return outcome;
  }
}

}  // namespace tanist::controller
