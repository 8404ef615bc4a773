#include "controller/services/postgresql/roles.h"

#include <csignal>
#include <utility>

#include <sys/stat.h>

#include "controller/services/postgresql/programs.h"
#include "controller/services/postgresql/replication.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kWakeInterval = 10ms;
constexpr Duration kLaggardsTime = 100ms;
constexpr Duration kProgressInterval = 250ms;

void warn_once(std::string& last, const std::string& text) {
  if (std::exchange(last, text) != text && !text.empty()) log::write(log::Level::warn, text);
}

std::string fingerprint_of(const config::Postgresql& settings) {
  const std::filesystem::path directory = (std::filesystem::path(settings.data_dir) / "").lexically_normal();
  return fmt::format("port {}, data directory {}", settings.port, directory.parent_path().native());
}

// pg_promote() leaves the file `promote`, and a promotion ends by removing standby.signal.
bool is_plain_standby(const DataDirectory& data) {
  return !data.has("promote") && data.has(kStandbySignal) &&
         (!find_postmaster(data) || data.control().state != Control::State::in_production);
}

}  // namespace

Roles::Sight Roles::look(const Patience& patience) {
  std::optional<Postmaster> postmaster;
  patience.until(
      [&] {
        postmaster = find_postmaster(site_.data);
        return postmaster || all_gone(site_.data);
      },
      "the backends of a dead postmaster to end");
  Sight sight{{.role = ServiceRole::stopped, .position = final_, .replicating = false}};
  if (postmaster && !has_shut_down(*postmaster, site_.data)) {
    sight = {session_.observe(*postmaster, patience), postmaster->pid};
    final_.reset();
  }
  sight.observation.has_data = sight.postmaster != 0 || site_.data.has_data();
  sight.observation.killable =
      !postmaster || send_signal(postmaster->pidfd, 0) || has_exited(postmaster->pidfd);
  sight.observation.activity = site_.activity();
  sight.observation.fingerprint = fingerprint_of(site_.settings);
  sight.observation.saved = site_.saved();
  if (sight.observation.role == ServiceRole::standby) renew_credentials();
  return sight;
}

// A standby that streams is not told to follow again, and would find out only when its link next breaks.
void Roles::renew_credentials() {
  const Credentials credentials = site_.credentials();
  if (upstream_login_ == credentials) return;
  const auto charge = site_.try_to_take_charge();
  if (!charge) return;
  try {
    renew_upstream_login(site_);
    upstream_login_ = credentials;
    login_warning_.clear();
  } catch (const std::runtime_error& failure) {
    warn_once(login_warning_, fmt::format("Replication keeps its old login for now: {}.", failure.what()));
  }
}

void Roles::promote(const Arrangement& arrangement, const Patience& patience, Duration timeout,
                    const std::function<void()>& on_progress) {
  Patience limit = patience.at_most(timeout);
  const auto charge = site_.take_charge(limit);
  Reading reading = order_promotion(arrangement, limit);
  if (!reading.in_recovery) return;

  Connection& server = session_.connection(limit);
  const auto promoted = [&] { return server.value(limit, "SELECT pg_is_in_recovery()") == "f"; };
  for (Instant tell_at = now(); !limit.within(kWakeInterval, promoted, "the promotion");) {
    // It may have gone back to sleep for wal_retrieve_retry_interval.
    signal_process(site_.data, reading.startup, SIGHUP);
    const std::int64_t applied = parse_lsn(server.value(limit, "SELECT pg_last_wal_replay_lsn()"));
    if (std::exchange(reading.applied, applied) == applied) continue;
    limit = patience.at_most(timeout);
    if (now() < tell_at) continue;
    tell_at = now() + kProgressInterval;
    on_progress();
  }
}

Reading Roles::order_promotion(const Arrangement& arrangement, const Patience& patience) {
  confirmed_standbys_.reset();
  Connection* ordered = nullptr;
  try {
    if (final_) stop_server_now(site_.data, patience);
    start_standby(site_, patience);
    patience.until(
        [&] {
          const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
          return !postmaster || postmaster->ready();
        },
        "PostgreSQL to start");
    require_standbys(site_, session_.connection(patience), arrangement.synchronous, patience);
    Reading reading = session_.read(patience);
    if (!reading.in_recovery) return reading;
    reserve_timeline(site_.data, arrangement.generation);
    ordered = &session_.connection(patience);
    ordered->query(patience, "SELECT pg_promote(false)");
    return reading;
  } catch (const Failure& failure) {
    // An order that got no answer may yet be carried out.
    if ((ordered == nullptr || ordered->usable()) && is_plain_standby(site_.data))
      throw PromotionNotBegun(failure.what());
    throw;
  }
}

// What this checkpoint writes, the shutdown's need not.
void Roles::prepare(const Patience& patience) {
  prepared_at_.clear();
  session_.connection(patience).query(patience, "CHECKPOINT");
  prepared_at_ =
      session_.connection(patience).value(patience, "SELECT checkpoint_lsn FROM pg_control_checkpoint()");
}

void Roles::drain(const Patience& patience) {
  const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
  if (!postmaster) throw Failure("PostgreSQL is not running");
  std::vector<Row> laggards;
  if (!prepared_at_.empty()) {
    laggards = session_.connection(patience).query(
        patience, "SELECT pid FROM pg_stat_replication WHERE flush_lsn IS NULL OR flush_lsn <= $1",
        {std::exchange(prepared_at_, "")});
  }
  postmaster->signal(SIGINT);
  const auto over = [&] {
    return has_exited(postmaster->pidfd) || site_.data.control().state == Control::State::shut_down;
  };
  // A WAL sender that cannot send holds the shutdown checkpoint up.
  while (!patience.within(kLaggardsTime, over, "PostgreSQL to shut down")) {
    for (const Row& sender : laggards)
      signal_process(site_.data, static_cast<pid_t>(to_number(sender.at(0))), SIGTERM);
  }
  const Control control = site_.data.control();
  if (control.state != Control::State::shut_down) throw Failure("PostgreSQL crashed as it shut down");
  final_ = ancestry_of(site_.data, control.timeline).position(control.system, control.checkpoint + 1);
}

void Roles::demote(const Patience& patience) {
  const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
  if (!postmaster || !has_shut_down(*postmaster, site_.data)) stop_server_now(site_.data, patience);
  // For whoever starts it by hand. We see to it again before we start it, so a full disk is no failure.
  if (site_.data.has_data()) ::mknod((site_.data.path / kStandbySignal).c_str(), 0600, 0);
}

void Roles::detach(const Patience& patience) {
  const auto charge = site_.take_charge(patience);
  point_at(site_, std::nullopt);
}

void Roles::tend(const Arrangement& arrangement, const Patience& patience) {
  Connection& server = session_.connection(patience);
  try {
    keep_slots(server, arrangement.keeps, patience);
    slot_warning_.clear();
  } catch (const Failure& failure) {
    if (!server.usable()) throw;
    warn_once(slot_warning_, fmt::format("A replication slot could not be kept: {}.", failure.what()));
  }
  const Row row = server.row(patience, R"(
    SELECT current_setting('wal_log_hints')::bool OR current_setting('data_checksums')::bool, pg_is_in_recovery())");
  warn_once(hint_warning_, row.at(0) == "t"
                               ? ""
                               : "PostgreSQL runs with neither wal_log_hints nor checksums, so it "
                                 "cannot be rewound safely; set wal_log_hints and restart it.");
  if (row.at(1) == "t" || (site_.settings.synchronous && !arrangement.synchronous)) {
    if (arrangement.synchronous) throw Failure("PostgreSQL is a standby");
    return;
  }
  const auto charge = site_.take_charge(patience);
  require_standbys(site_, server, arrangement.synchronous, patience);
  if (!arrangement.synchronous) return;
  const bool changed = std::exchange(confirmed_standbys_, std::nullopt) != arrangement.synchronous;
  await_synchronous_standby(server, patience);
  if (changed) provoke_replies(server, patience);
  confirmed_standbys_ = arrangement.synchronous;
}

}  // namespace tanist::controller::postgresql
