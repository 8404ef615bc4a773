#include "controller/failover/replication/reachability.h"

#include <algorithm>

#include <fmt/core.h>

namespace tanist::controller {
namespace {

constexpr Duration kRetryInterval = 1s;
constexpr Duration kRecheckInterval = 3s;
// Each such call starts two backends.
constexpr Duration kLoginRecheckInterval = 6s;
// A bare connection counts as an error with some servers, and MySQL bans a host for a hundred of those.
constexpr Duration kRareRecheckInterval = 24h;
// Calls grow with the square of the cluster's size.
constexpr std::size_t kMostReports = 16;

bool is_good(AddressState state) { return state == AddressState::proved || state == AddressState::open; }

AddressState state_of(const Sighting& sighting, const std::string& instance) {
  if (sighting.reach == Reach::unreachable) return AddressState::unreachable;
  if (sighting.reach == Reach::anonymous || instance.empty()) return AddressState::open;
  return sighting.instance == instance ? AddressState::proved : AddressState::other_server;
}

std::optional<AddressReport> try_address(Context& context, const MemberRecord& member) {
  const bool running = member.instance.empty() ? member.health == healthcheck::State::healthy
                                               : member.service != ServiceRole::stopped;
  if (!running) return std::nullopt;
  const Endpoint& address = member.identity.address;
  const std::string& run = member.run();
  const AddressProbes::Result* last = context.probes.latest(address, run);
  const bool good = last != nullptr && is_good(state_of(last->sighting, member.instance));
  const Duration interval = !good                          ? kRetryInterval
                            : context.traits().runs_server ? kLoginRecheckInterval
                            : context.settings->preset     ? kRecheckInterval
                                                           : kRareRecheckInterval;
  const AddressProbes::Result* result = context.probes.watch(context.turn, address, run, interval);
  if (result == nullptr) return std::nullopt;
  const AddressState state = state_of(result->sighting, member.instance);
  return AddressReport{
      member.name(), run, state,
      state == AddressState::unreachable || result->sighting.login_refused ? result->sighting.detail : ""};
}

}  // namespace

void Reachability::advance(Context& context) {
  // With nothing to follow, no node needs another's address.
  if (!context.replicates()) {
    context.self.reports.clear();
    context.address = {};
    return;
  }
  std::vector<AddressReport> reports;
  bool standby_listens = false;
  for (const MemberRecord* other : context.others()) {
    if (reports.size() == kMostReports) break;
    if (auto report = try_address(context, *other)) {
      standby_listens |= other->role == Role::standby && is_good(report->state);
      reports.push_back(std::move(*report));
    }
  }
  context.self.reports = std::move(reports);
  const std::optional<AddressReport> own = try_address(context, context.self);
  context.address = judge(context, own);
  context.address.listening = context.settings->preset || standby_listens || (own && is_good(own->state));
}

AddressVerdict Reachability::judge(const Context& context, const std::optional<AddressReport>& own) {
  const MemberRecord& self = context.self;
  const std::string& active = context.history().last_active;
  std::string reporter;
  const AddressReport* best = nullptr;
  const auto consider = [&](const std::string& node, const AddressReport& report) {
    if (report.run != self.run() || (best != nullptr && best->state <= report.state)) return;
    best = &report;
    reporter = node;
  };
  for (const MemberRecord* other : context.others()) {
    const auto report = std::ranges::find(other->reports, self.name(), &AddressReport::node);
    if (report == other->reports.end()) continue;
    consider(other->name(), *report);
    if (other->name() != active) continue;
    last_reporter_ = active;
    last_report_ = *report;
  }
  if (last_report_ && last_reporter_ == active && context.view.member(active) == nullptr)
    consider(active, *last_report_);
  // To find our own server proves nothing about the way from other hosts.
  const bool outweighs = own && best != nullptr && own->state < best->state &&
                         (own->state == AddressState::other_server || best->state == AddressState::open);
  if (own && (best == nullptr || outweighs)) {
    best = &*own;
    reporter = "this host";
  }
  if (best == nullptr) return {};
  const std::string address = to_text(self.identity.address);
  if (best->state == AddressState::other_server)
    return {best->state, fmt::format("{} finds another server at {}", reporter, address)};
  if (best->state == AddressState::unreachable)
    return {best->state, fmt::format("{} cannot use {}: {}", reporter, address, best->detail)};
  if (!best->detail.empty())
    return {best->state, fmt::format("{} cannot log in at {}: {}", reporter, address, best->detail)};
  return {best->state};
}

}  // namespace tanist::controller
