#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "controller/doctor/status_snapshot.h"
#include "support/http/message.h"

// The routes that answer yes or no, under our names and Patroni's.
namespace tanist::controller {

// A number with an optional unit from B to TB, each 1024 times the last: "512", "10MB", "1.5 GB".
std::optional<std::int64_t> parse_lag(std::string_view text);

// HAProxy's `option httpchk` asks for / with OPTIONS or with no Host, and expects Patroni's /primary there.
bool probes_root(const WebRequest& request);
std::vector<std::string_view> balancer_paths();

// For a request to one of those paths, or a probe of the root.
WebResponse answer_balancer(const WebRequest& request, const StatusSnapshot& snapshot, Instant now);

}  // namespace tanist::controller
