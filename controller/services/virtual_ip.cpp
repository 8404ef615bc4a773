#include "controller/services/virtual_ip.h"

#include <algorithm>
#include <bit>
#include <system_error>
#include <utility>

#include "support/log.h"

namespace tanist::controller {
namespace {

constexpr Duration kAddressUpkeepInterval = 250ms;
// Linux looks for expired addresses at most once a second, on a timer that grows coarser with its length.
constexpr Duration kExpiryLateness = 1250ms;
constexpr std::chrono::seconds kLongestLifetime = 15s;
// An announcement may be lost, so it is repeated in rounds 1, 2, 4 and so on up to this one.
constexpr std::uint64_t kLastAnnouncingRound = 32;

// The longest with which the kernel has removed the address when the lease ends. Zero when there is none.
std::chrono::seconds address_lifetime(Instant now, Instant lease_ends_at) {
  return std::clamp(std::chrono::floor<std::chrono::seconds>(lease_ends_at - now - kExpiryLateness), 0s,
                    kLongestLifetime);
}

}  // namespace

VirtualIpService::VirtualIpService(asio::io_context& io, const config::VirtualIp& settings,
                                   std::unique_ptr<Service> inner)
    : inner_(std::move(inner)), address_(settings), upkeep_(io) {}

void VirtualIpService::on_grant(const Arm& grant) {
  if (grant.epoch == ended_) return;
  if (!grant_ || std::pair(grant.epoch, grant.ends_at) > std::pair(grant_->epoch, grant_->ends_at))
    grant_ = grant;
}

// Looks decide too, since no promotion runs for an adopted primary or under a guard that replaces another.
void VirtualIpService::look(Epoch epoch, LookDone done) {
  inner_->look(epoch, [this, done = std::move(done)](Look seen) {
    ServiceRole& role = seen.observation.role;
    if (entitled() && role != ServiceRole::standby && role != ServiceRole::stopped) {
      hold();
    } else if (!withdraw()) {
      role = ServiceRole::active;  // So no demotion is confirmed.
    }
    done(std::move(seen));
  });
}

// The address outlasts the demotion, so that the service can still close its clients' connections.
void VirtualIpService::perform(const Task& task, TaskDone done) {
  if (task.kind == TaskKind::demote) {
    end_reign();
    if (!held_) withdraw();
  }
  inner_->perform(task, [this, kind = task.kind, done = std::move(done)](TaskResult result) {
    if (kind == TaskKind::promote && result.ok) {
      ended_.reset();
      if (entitled() && !hold()) result = {.detail = trouble_};
    } else if (kind == TaskKind::promote || kind == TaskKind::demote || result.demoted) {
      end_reign();
      withdraw();
    }
    done(std::move(result));
  });
}

void VirtualIpService::kill(Epoch epoch, TaskDone done) {
  end_reign();
  withdraw();
  inner_->kill(epoch, std::move(done));
}

bool VirtualIpService::entitled() const {
  return grant_ && grant_->epoch != ended_ && Clock::now() < grant_->demote_at;
}

void VirtualIpService::end_reign() {
  if (grant_) ended_ = grant_->epoch;
}

bool VirtualIpService::hold() {
  if (held_) return true;
  try {
    maybe_present_ = true;
    expires_at_ = {};
    renew_lifetime();
  } catch (const std::system_error& error) {
    complain(error);
    return false;
  }
  held_ = true;
  rounds_held_ = 0;
  trouble_.clear();
  log::info("The virtual IP {} is on {}.", address_.settings().address, address_.settings().interface);
  keep_up();
  return true;
}

void VirtualIpService::keep_up() {
  const Instant now = Clock::now();
  if (now >= grant_->kill_at) {
    withdraw();
    return;
  }
  upkeep_.at(std::min(now + kAddressUpkeepInterval, grant_->kill_at), [this] { keep_up(); });
  if (!entitled()) return;
  try {
    renew_lifetime();
    ++rounds_held_;
    if (rounds_held_ <= kLastAnnouncingRound && std::has_single_bit(rounds_held_)) address_.announce();
  } catch (const std::system_error& error) {
    complain(error);
  }
}

void VirtualIpService::renew_lifetime() {
  const Instant now = Clock::now();
  std::chrono::seconds lifetime = address_lifetime(now, grant_->ends_at);
  // A lease too short for the kernel's whole seconds: `tanist check` has warned of it.
  if (lifetime == 0s && expires_at_ < grant_->demote_at) lifetime = 1s;
  // Each renewal wakes every program that watches the host's addresses.
  if (lifetime == 0s || now + lifetime < expires_at_ + Duration(lifetime) / 5) return;
  address_.put(lifetime);
  expires_at_ = now + lifetime;
}

bool VirtualIpService::withdraw() {
  held_ = false;
  upkeep_.cancel();
  if (!maybe_present_) return true;
  try {
    if (address_.remove()) {
      log::info("The virtual IP {} is off {}.", address_.settings().address, address_.settings().interface);
    }
    maybe_present_ = false;
  } catch (const std::system_error& error) {
    complain(error);
  }
  return !maybe_present_;
}

void VirtualIpService::complain(const std::exception& error) {
  if (std::exchange(trouble_, error.what()) != error.what())
    log::error("Trouble with {}: {}.", address_.settings().address, trouble_);
}

}  // namespace tanist::controller
