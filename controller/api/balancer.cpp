#include "controller/api/balancer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "config/text.h"
#include "controller/api/bodies.h"

namespace tanist::controller {
namespace {

struct Audience {
  bool active = false;
  bool standby = false;
  std::optional<bool> synchronous;  // Of a standby.
};

constexpr Audience kActive{.active = true};
constexpr Audience kStandbys{.standby = true};
constexpr Audience kAll{.active = true, .standby = true};
constexpr Audience kSynchronous{.standby = true, .synchronous = true};
constexpr Audience kAsynchronous{.standby = true, .synchronous = false};
constexpr Audience kActiveAndSynchronous{.active = true, .standby = true, .synchronous = true};

using RoleRoute = std::pair<std::string_view, Audience>;
constexpr auto kRoleRoutes = std::to_array<RoleRoute>({
    {"/active", kActive},
    {"/primary", kActive},
    {"/master", kActive},
    {"/leader", kActive},
    {"/read-write", kActive},
    {"/standby", kStandbys},
    {"/replica", kStandbys},
    {"/read-only", kAll},
    {"/readiness", kAll},
    {"/sync", kSynchronous},
    {"/synchronous", kSynchronous},
    {"/quorum", kSynchronous},
    {"/async", kAsynchronous},
    {"/asynchronous", kAsynchronous},
    {"/read-only-sync", kActiveAndSynchronous},
    {"/read-only-quorum", kActiveAndSynchronous},
});

}  // namespace

bool probes_root(const WebRequest& request) {
  return request.path == "/" && (request.method == "OPTIONS" || !request.headers.contains("host"));
}

std::vector<std::string_view> balancer_paths() {
  std::vector<std::string_view> paths{"/health", "/liveness"};
  std::ranges::transform(kRoleRoutes, std::back_inserter(paths), &RoleRoute::first);
  return paths;
}

std::optional<std::int64_t> parse_lag(std::string_view text) {
  constexpr std::array<std::string_view, 5> kUnits{"b", "kb", "mb", "gb", "tb"};
  constexpr double kUnlimited = 0x1p62;
  text = config::trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return std::nullopt;
  const std::string unit = config::lowered(config::trimmed(text.substr(end - text.data())));
  const auto* found = unit.empty() ? kUnits.begin() : std::ranges::find(kUnits, unit);
  if (found == kUnits.end()) return std::nullopt;
  return std::llround(
      std::min(std::ldexp(number, 10 * static_cast<int>(found - kUnits.begin())), kUnlimited));
}

WebResponse answer_balancer(const WebRequest& request, const StatusSnapshot& snapshot, Instant now) {
  const Status& status = snapshot.status;
  const bool healthy = status.self.health == healthcheck::State::healthy;
  const auto answer = [&](bool yes) {
    return WebResponse{yes ? 200 : 503, encode_status(status, snapshot.fencers)};
  };
  if (request.path == "/health") return answer(healthy);
  if (request.path == "/liveness") return answer(now <= snapshot.live_until);
  const Audience audience = probes_root(request)
                                ? kActive
                                : std::ranges::find(kRoleRoutes, request.path, &RoleRoute::first)->second;

  const std::optional<ServerStatus>& server = status.self.server;
  bool close_enough = true;
  if (const auto lag = request.query.find("lag"); lag != request.query.end() && audience.standby) {
    const std::optional<std::int64_t> most = parse_lag(lag->second);
    if (!most) return refusal(400, "lag must be a number, with no unit or one of B, kB, MB, GB and TB");
    // Readers see only what has been replayed.
    const std::optional<std::int64_t> behind = server ? server->replay_lag : status.self.lag;
    close_enough = behind && *behind <= *most;
  }
  const bool synchronous = server && server->synchronous;
  const bool active = status.self.role == Role::active && now < status.active_until;
  const bool standby = status.self.role == Role::standby && now < status.standby_until && close_enough &&
                       audience.synchronous.value_or(synchronous) == synchronous;
  // Ill health moves the role where it can. Where it cannot, to turn clients away would only add an outage.
  return answer((audience.active && active) || (audience.standby && standby && healthy));
}

}  // namespace tanist::controller
