#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "controller/doctor/status_snapshot.h"
#include "support/http/message.h"

// The routes that answer yes or no, under our names and Patroni's.
namespace tanist::controller {

// A number with an optional unit from B to TB, each 1024 times the last: "512", "10MB", "1.5 GB".
std::optional<std::int64_t> parse_lag(std::string_view text);

// Nothing for a request that is not for one of them.
std::optional<WebResponse> answer_balancer(const WebRequest& request, const StatusSnapshot& snapshot,
                                           Instant now);

}  // namespace tanist::controller
