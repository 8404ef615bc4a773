#include "support/http/refusal.h"

#include "support/http/json_body.h"

namespace tanist {

WebResponse refusal(int status, std::string_view cause) { return {status, body_text({{"error", cause}})}; }

WebResponse wrong_method(const std::string& allowed) {
  WebResponse response = refusal(405, "this route takes " + allowed);
  response.headers["Allow"] = allowed;
  return response;
}

bool only_reads(const WebRequest& request) {
  return request.method == "GET" || request.method == "HEAD" || request.method == "OPTIONS";
}

WebResponse if_reading(const WebRequest& request, const WebResponse& answer) {
  return only_reads(request) ? answer : wrong_method("GET, HEAD, OPTIONS");
}

std::optional<std::string> decode_refusal(std::string_view body) {
  return read_body(body, [](const json& object) { return object.at("error").get<std::string>(); });
}

}  // namespace tanist
