#include "controller/presets/postgresql/promotion.h"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "controller/presets/postgresql/observer.h"
#include "controller/presets/postgresql/programs.h"
#include "controller/presets/postgresql/shutdown.h"
#include "controller/presets/postgresql/start.h"

namespace tanist::controller::postgresql {
namespace {

// What pg_promote() and pg_ctl leave for the postmaster.
constexpr const char* kPromoteSignal = "promote";
constexpr Duration kFirstNudge = 10ms;
constexpr Duration kLongestNudgeInterval = 250ms;
constexpr Duration kQueryTime = 100ms;
// Most promotions are over by then.
constexpr Duration kReadersTime = 100ms;

bool is_plain_standby(const DataDirectory& data) {
  return !data.has(kPromoteSignal) && data.has(kStandbySignal) &&
         (!find_postmaster(data) || data.control().state != Control::State::in_production);
}

pid_t startup_of(const DataDirectory& data) { return find_process(running_postmaster(data), "startup"); }

}  // namespace

void Promotion::run() {
  std::int64_t held = 0;
  try {
    const std::optional<Postmaster> postmaster = find_postmaster(db_.data);
    if (!postmaster || postmaster->status == "stopping") {
      last_reading_.reset();
      finish_shutdown(db_.data, progress_);
      if (is_resumable(db_) && db_.data.control().timeline == replication_.generation)
        return resume_in_place();
      start_as_standby();
    } else if (role_by_files(*postmaster, db_.data) == ServiceRole::active) {
      return name_standbys();
    }
    held = prepare();
  } catch (const Failure& failure) {
    if (is_plain_standby(db_.data)) throw PromotionNotBegun(failure.what());
    throw;
  }
  await_end_of_recovery();
  check_fork(held);
}

// Any recovery would empty the unlogged tables, and no standby may have lower limits than its last primary.
void Promotion::resume_in_place() {
  name_standbys();
  start_primary(db_, progress_.one_step());
  progress_.require([&] { return running_postmaster(db_.data).ready(); },
                    [&] { return startup_of(db_.data); }, "PostgreSQL to start");
}

void Promotion::start_as_standby() {
  start_standby_on_own_timeline(db_, progress_.one_step());
  // A postmaster that starts removes any order that it finds.
  progress_.one_step().until([&] { return startup_of(db_.data) != 0; }, "PostgreSQL to start");
}

std::int64_t Promotion::prepare() {
  const DataDirectory& data = db_.data;
  name_standbys();
  std::optional<WalEnd> end;
  std::int64_t segment_size = 0;
  if (last_reading_ && last_reading_->in_recovery) {
    segment_size = last_reading_->segment_size;
    const std::int64_t received = std::max(last_reading_->applied, last_reading_->received.value_or(0));
    end = {timeline_at(data, last_reading_->timelines, received, segment_size), last_reading_->applied};
  } else {
    segment_size = to_number(control_data(db_, progress_.one_step()).at("Bytes per WAL segment"));
    end = find_wal_end(db_, progress_.deadline());
  }
  archive_.inherit(end->ancestry, segment_size, replication_.archived);
  // pg_rewind cannot tell two timelines of one number apart, and this node may not have heard of the last.
  fill_histories(data, replication_.generation);
  return end->lsn;
}

void Promotion::await_end_of_recovery() {
  const DataDirectory& data = db_.data;
  progress_.deadline().check("the promotion");
  data.touch(kPromoteSignal);
  running_postmaster(data).signal(SIGUSR1);

  const pid_t startup =
      last_reading_ && last_reading_->startup != 0 ? last_reading_->startup : startup_of(data);
  const Instant began_at = now();
  Instant nudge_at = began_at + kFirstNudge;
  const auto promoted = [&] {
    const bool over = !data.has(kStandbySignal) && data.control().state == Control::State::in_production;
    if (running_postmaster(data).ready() && over) return true;
    if (over || now() < nudge_at) return false;
    nudge_at = now() + std::clamp((now() - began_at) / 4, kFirstNudge, kLongestNudgeInterval);
    // It may have gone back to sleep for wal_retrieve_retry_interval.
    signal_process(data, startup, SIGHUP);
    if (now() >= began_at + kReadersTime) end_conflicting_queries();
    return false;
  };
  progress_.require(promoted, [&] { return startup; }, "the promotion");
  // Sessions learn of it just after pg_control does.
  try {
    const Deadline brief = progress_.deadline().at_most(kQueryTime);
    brief.until([&] { return session_.connection(brief).value(brief, "SELECT pg_is_in_recovery()") == "f"; },
                "it");
  } catch (const Failure&) {
    progress_.deadline().check("the promotion");
  }
}

// PostgreSQL would end them too, but only after max_standby_streaming_delay, which may be never.
void Promotion::end_conflicting_queries() {
  const Deadline brief = progress_.deadline().at_most(kQueryTime);
  try {
    if (!running_postmaster(db_.data).ready() || session_.read(brief).hold != Reading::Hold::readers) return;
    session_.connection(brief).query(brief, R"(
      SELECT pg_terminate_backend(pid) FROM pg_stat_get_activity(NULL)
      WHERE backend_type = 'client backend' AND xact_start IS NOT NULL AND pid <> pg_backend_pid() AND pg_is_in_recovery())");
  } catch (const Failure&) {
    progress_.deadline().check("the promotion");
  }
}

void Promotion::check_fork(std::int64_t held) const {
  const DataDirectory& data = db_.data;
  std::int64_t timeline = 0;
  for (const std::string& name : data.list("pg_wal")) {
    if (name.ends_with(".history")) timeline = timeline_of(name);
  }
  // PostgreSQL has found these numbers in the archive. A standby asks the primary for each.
  for (const std::int64_t skipped : fill_histories(data, timeline))
    mark_archived(data, history_name(skipped));
  const std::int64_t fork = ancestry_of(data, timeline).tip().begin;
  if (fork < held) {
    throw Failure(fmt::format("timeline {} forks at {}, though the server held WAL up to {}", timeline,
                              format_lsn(fork), format_lsn(held)));
  }
}

void Promotion::name_standbys() {
  const Deadline deadline = progress_.one_step();
  commits_.arrange_for_promotion(
      replication_, [&]() -> Connection& { return session_.connection(deadline); }, deadline);
}

}  // namespace tanist::controller::postgresql
