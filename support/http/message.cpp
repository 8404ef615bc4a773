#include "support/http/message.h"

#include <httplib.h>

namespace tanist {
namespace {

// httplib's server, fed from memory. On sockets it would hold a thread for each client, for as long
// as that client cared to trickle.
class MemoryServer : private httplib::Server {
 public:
  // Returns the bytes of the response. The handler is not called for a malformed request.
  std::string serve(std::string_view request, const Handler& handler) {
    set_pre_routing_handler([&](const httplib::Request& parsed, httplib::Response& response) {
      handler(parsed, response);
      return HandlerResponse::Handled;
    });
    httplib::detail::BufferStream stream;
    stream.write(request.data(), request.size());
    bool closed = false;
    process_request(stream, true, closed, nullptr);
    return stream.get_buffer().substr(request.size());
  }
};

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

// httplib percent-decodes header values, which would change a token such as "a%41". And it matches
// Range, which we ignore, with std::regex, which takes stack for every byte.
std::string protect_headers(std::string_view head) {
  constexpr std::string_view kRange = "range:";
  std::string text;
  while (!head.empty()) {
    const std::string_view line = head.substr(0, std::min(head.find('\n'), head.size() - 1) + 1);
    head.remove_prefix(line.size());
    if (lower_case(std::string(line.substr(0, kRange.size()))) == kRange) continue;
    const bool is_header = !text.empty();
    for (const char letter : line) {
      text += letter;
      if (letter == '%' && is_header) text += "25";
    }
  }
  return text;
}

}  // namespace

std::string WebRequest::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::optional<WebRequest> parse_request_head(std::string_view head) {
  std::optional<WebRequest> request;
  MemoryServer().serve(protect_headers(head), [&](const httplib::Request& parsed, httplib::Response&) {
    request = {
        .method = parsed.method, .path = parsed.path, .query = {parsed.params.begin(), parsed.params.end()}};
    for (const auto& [name, value] : parsed.headers) {
      std::string& joined = request->headers[lower_case(name)];
      joined += joined.empty() ? value : ", " + value;
    }
  });
  return request;
}

std::string format_response(const WebResponse& response, bool omit_body) {
  // A plain request stands in for the real one, so that no range or compression is applied.
  const std::string_view plain = omit_body ? "HEAD / HTTP/1.1\r\n\r\n" : "GET / HTTP/1.1\r\n\r\n";
  return MemoryServer().serve(plain, [&](const httplib::Request&, httplib::Response& out) {
    out.status = response.status;
    out.headers = {
        {"Accept-Ranges", "none"}, {"Cache-Control", "no-store"}, {"X-Content-Type-Options", "nosniff"}};
    out.headers.insert(response.headers.begin(), response.headers.end());
    out.set_content(response.body, response.content_type);
  });
}

}  // namespace tanist
