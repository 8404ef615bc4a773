#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/http/message.h"

// A refusal is {"error": "the cause"}.
namespace tanist {

WebResponse refusal(int status, std::string_view cause);
WebResponse wrong_method(const std::string& allowed);
bool only_reads(const WebRequest& request);
// The answer, or a refusal unless the method is one that only reads.
WebResponse if_reading(const WebRequest& request, const WebResponse& answer);
std::optional<std::string> decode_refusal(std::string_view body);

}  // namespace tanist
