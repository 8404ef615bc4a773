#pragma once

#include <cstddef>

#include "support/http/call.h"

namespace tanist {

// httplib matches it with std::regex, which takes stack for every byte.
inline constexpr std::size_t kMaxHttpStatusLine = 512;
// What an answer may hold beside its body: headers and the framing of chunks.
inline constexpr std::size_t kMaxHttpAnswerOverhead = 65536;

// The blocking half of HttpCall: sends the request over a connected socket, and reads the answer.
HttpResult exchange_http(int socket, const HttpRequest& request);

}  // namespace tanist
