#include "controller/presets/postgresql/roles.h"

#include <algorithm>
#include <utility>

#include <sys/stat.h>

#include "controller/presets/postgresql/clone.h"
#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/promotion.h"
#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/shutdown.h"
#include "controller/presets/postgresql/slots.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

// Writes have stopped, and the standbys have long had them all.
constexpr Duration kLongestStuckDrain = 3s;
constexpr Duration kSendersQueryTime = 500ms;
constexpr Duration kLongestCheckpointWait = 30s;

void warn_once(std::string& last, const std::string& text) {
  if (std::exchange(last, text) != text && !text.empty()) log::write(log::Level::warn, text);
}

}  // namespace

Observer::Sight Roles::look(const Patience& patience) {
  Observer::Sight sight = observer_.look(patience);
  if (sight.postmaster != 0) renew_credentials();
  return sight;
}

// A standby that streams is not told to follow again, and would find out only when its link next breaks.
void Roles::renew_credentials() {
  const Credentials credentials = replication_login(site_.logins());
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

void Roles::promote(const Arrangement& arrangement, const Headway& headway) {
  const auto charge = site_.take_charge(headway.one_step());
  Promotion({site_, session_, commits_, archive_}, arrangement, headway, observer_.reading()).run();
}

void Roles::prepare(const Headway& headway) {
  prepared_at_ = 0;
  observer_.doubt_review();
  const Postmaster postmaster = running_postmaster(site_.data);
  if (postmaster.ready()) write_checkpoint(headway);
  const Patience patience = headway.one_step();
  configured(site_, "port", patience);
  if (!postmaster.ready()) return;
  for (const Row& rule : session_.connection(patience).query(
           patience, "SELECT line_number, error FROM pg_hba_file_rules WHERE error IS NOT NULL"))
    throw Failure(
        fmt::format("line {} of pg_hba.conf would keep it from starting: {}", rule.at(0), rule.at(1)));
}

// What this checkpoint writes, the shutdown's need not.
void Roles::write_checkpoint(const Headway& headway) {
  Connection& server = session_.connection(headway.one_step());
  server.send("CHECKPOINT");
  const Instant give_up_at = now() + kLongestCheckpointWait;
  const auto over = [&] { return server.has_answer() || now() >= give_up_at; };
  headway.wait(
      over, [&] { return find_process(running_postmaster(site_.data), "checkpointer"); }, "a checkpoint");
  if (server.has_answer()) {
    server.receive(headway.one_step());
    prepared_at_ = site_.data.control().checkpoint;
  } else {
    session_.close();
  }
}

std::vector<pid_t> Roles::senders_not_worth_waiting_for(const Patience& patience) {
  std::vector<pid_t> senders;
  try {
    const Patience brief = patience.at_most(kSendersQueryTime);
    for (const Row& sender : session_.connection(brief).query(brief, R"(
      SELECT pid FROM pg_stat_get_wal_senders() JOIN pg_stat_get_activity(NULL) USING (pid)
      WHERE datid IS NOT NULL OR flush_lsn IS NULL OR flush_lsn <= $1)",
                                                              {format_lsn(std::exchange(prepared_at_, 0))})) {
      senders.push_back(static_cast<pid_t>(to_number(sender.at(0))));
    }
  } catch (const Failure&) {
    patience.check("the WAL senders");
  }
  return senders;
}

void Roles::drain(const Headway& headway) {
  const Headway hurried = headway.with_limit(std::min(headway.limit(), kLongestStuckDrain));
  if (shut_down(site_.data, senders_not_worth_waiting_for(headway.patience()), hurried) &&
      !is_resumable(site_))
    throw Failure("PostgreSQL crashed as it shut down");
  observer_.read_final_position(headway.patience());
}

void Roles::stop(const Headway& headway) {
  const auto charge = site_.take_charge(headway.one_step());
  shut_down(site_.data, senders_not_worth_waiting_for(headway.patience()), headway);
}

void Roles::discard(const Task& task, const Headway& headway) {
  Source source = ask_source(site_, task.active_node, task.active_address, headway.one_step());
  const auto charge = site_.take_charge(headway.one_step());
  const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
  if (postmaster && role_by_files(*postmaster, site_.data) == ServiceRole::active)
    throw Failure("PostgreSQL is a primary");
  postgresql::discard(site_, source, headway);
}

void Roles::demote(const Patience& patience) {
  const std::optional<Postmaster> postmaster = find_postmaster(site_.data);
  if (!postmaster || !has_shut_down(*postmaster, site_.data)) stop_server_now(site_.data, patience);
  // For whoever starts it by hand. We see to it again before we start it, so a full disk is no failure.
  if (site_.data.has("PG_VERSION")) ::mknod((site_.data.path / kStandbySignal).c_str(), 0600, 0);
}

void Roles::detach(const Patience& patience) {
  const auto charge = site_.take_charge(patience);
  point_at(site_, std::nullopt);
}

void Roles::tend(const Arrangement& arrangement, const Patience& patience) {
  Connection& server = session_.connection(patience);
  const bool standby = server.value(patience, "SELECT pg_is_in_recovery()") == "t";
  if (standby == arrangement.active)
    throw Failure(standby ? "PostgreSQL is a standby" : "PostgreSQL is a primary");
  const auto charge = site_.take_charge(patience);
  // Commits may be waiting for the one, and must not keep the other from being done.
  std::exception_ptr unconfirmed;
  try {
    if (arrangement.active) commits_.arrange(server, arrangement, patience);
  } catch (const Failure&) {
    unconfirmed = std::current_exception();
  }
  if (standby && site_.data.configure(standby_names_until_promotion(site_))) reload_settings(site_.data);
  if (server.usable()) tend_slots_and_archive(server, arrangement, patience);
  if (unconfirmed) std::rethrow_exception(unconfirmed);
}

void Roles::tend_slots_and_archive(Connection& server, const Arrangement& arrangement,
                                   const Patience& patience) {
  std::string warning;
  const auto attempt = [&](const char* what, const std::function<void()>& step) {
    try {
      step();
    } catch (const Failure& failure) {
      if (!server.usable()) throw;
      warning = fmt::format("{} could not be kept: {}.", what, failure.what());
    }
  };
  attempt("A replication slot", [&] {
    keep_slots(site_, server, arrangement, std::exchange(control_at_tending_, site_.data.control()),
               patience);
  });
  attempt("A logical slot", [&] { arrange_failover_slots(site_, server, arrangement, patience); });
  if (observer_.review() && observer_.review()->archive_mode != "off") {
    attempt("The archive's queue", [&] {
      const Reading reading = session_.read(patience);
      const Ancestry& own = timeline_at(site_.data, reading.timelines, reading.applied, reading.segment_size);
      archive_.tend(server, own, reading.segment_size, arrangement, patience);
    });
  }
  warn_once(tending_warning_, warning);
}

}  // namespace tanist::controller::postgresql
