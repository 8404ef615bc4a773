#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

// HTTP's syntax, with no I/O.
namespace tanist {

struct WebRequest {
  std::string method;
  std::string path;                            // Without the query.
  std::map<std::string, std::string> query;    // Decoded. Of repeats, the first counts.
  std::map<std::string, std::string> headers;  // Names are in lower case; repeats are joined by commas.
  std::string body;
  std::string source;  // The caller's IP address.

  // Empty when it is absent.
  [[nodiscard]] std::string header(const std::string& name) const;
};

struct WebResponse {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers;
  std::string content_type = "application/json";
};

using Respond = std::function<void(const WebResponse&)>;

// Reads all that comes before the body, up to and with the empty line.
std::optional<WebRequest> parse_request_head(std::string_view head);
// The response closes the connection.
std::string format_response(const WebResponse& response, bool omit_body);

}  // namespace tanist
