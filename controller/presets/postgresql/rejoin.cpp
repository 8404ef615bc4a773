#include "controller/presets/postgresql/rejoin.h"

#include <algorithm>
#include <csignal>
#include <fstream>

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/archive.h"
#include "controller/presets/postgresql/clone.h"
#include "controller/presets/postgresql/fork_segment.h"
#include "controller/presets/postgresql/held_wal.h"
#include "controller/presets/postgresql/observer.h"
#include "controller/presets/postgresql/reading.h"
#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/rewind.h"
#include "controller/presets/postgresql/shutdown.h"
#include "controller/presets/postgresql/slots.h"
#include "controller/presets/postgresql/start.h"
#include "support/log.h"
#include "support/secrets.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kInquiryTime = 10s;
constexpr Duration kReadingTime = 1s;
// How long one attempt watches the server. Progress renews it.
constexpr Duration kStreamingTime = 5s;
constexpr Duration kLongestRestore = 1min;
// A standby that is about to replay past the fork is better left unconnected until it has.
constexpr Duration kReplayTime = 200ms;
constexpr Duration kHeadStart = 300ms;
constexpr Duration kNudgeInterval = 10ms;
constexpr Duration kHeldReplayPause = 500ms;
// A start may find out a limit that is too low, and then a stray timeline in the archive.
constexpr int kMostStarts = 3;
constexpr std::int64_t kFirstRecordBytes = 40;
constexpr std::string_view kStreaming = "PostgreSQL to stream";

class Rejoining {
 public:
  Rejoining(LocalDatabase& db, Source& source, const Cloning& cloning, const ProgressDeadline& progress)
      : db_(db),
        source_(source),
        cloning_(cloning),
        progress_(progress),
        deadline_(progress.deadline()),
        theirs_(source.ancestry()),
        session_(db) {}

  void run() {
    const absl::Cleanup done = [this] { db_.set_activity(""); };
    if (!db_.has_data()) {
      clone(db_, source_, cloning_, deadline_);
    } else if (is_on_twin_timeline()) {
      throw BeyondRepair("it was promoted onto the same timeline as the active, at the same place");
    }
    const bool keeps_wal = db_.data.has("pg_replslot/" + slot_name(db_.node));
    if (!runs_as_wanted()) {
      let_running_standbys_go_first();
      restart();
    }
    deadline_.until([this] { return advance(); }, kStreaming);
    if (streams_ && (!keeps_wal || rewound_)) keep_unarchived_wal();
  }

 private:
  // A timeline that the active never took would lead it astray, or keep it from starting.
  [[nodiscard]] std::optional<std::int64_t> wanted_pin() const {
    return db_.data.has(history_file(source_.timeline + 1)) ? std::optional(source_.timeline) : std::nullopt;
  }

  [[nodiscard]] bool runs_as_wanted() const {
    const std::optional<Postmaster> postmaster = find_postmaster(db_.data);
    if (!postmaster || postmaster->status == "stopping") return false;
    if (role_by_files(*postmaster, db_.data) == ServiceRole::active) throw Failure("PostgreSQL is a primary");
    const std::optional<std::int64_t> pinned = pinned_timeline(db_.data);
    return !pinned || pinned == wanted_pin();
  }

  // A new primary acknowledges nothing until one of its synchronous standbys streams. One that is running is
  // the quickest way there, and a rewind's checkpoint on the primary would hold it up.
  void let_running_standbys_go_first() {
    const auto commits_wait_for_others = [this] {
      return source_.connection.value(
                 deadline_.at_most(kInquiryTime),
                 "SELECT current_setting('synchronous_standby_names') LIKE '%' || $1 || '%' "
                 "AND strpos(current_setting('synchronous_standby_names'), $2) = 0 "
                 "AND NOT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state IN ('sync', 'quorum') "
                 "AND flush_lsn > $3::pg_lsn)",
                 {kSlotPrefix, slot_name(db_.node), format_lsn(theirs_.tip().begin)}) == "t";
    };
    const Instant until = now() + kHeadStart;
    while (now() < until && commits_wait_for_others())
      deadline_.within(kNudgeInterval, [] { return false; }, kStreaming);
  }

  [[nodiscard]] bool has_diverged() const {
    const WalEnd end = find_wal_end(db_, deadline_);
    return end.lsn > theirs_.leaves(end.ancestry.tip());
  }

  // Neither streaming nor pg_rewind can tell such timelines apart. Their first records differ in their times.
  [[nodiscard]] bool is_on_twin_timeline() const {
    const Ancestry own = known_timelines(db_.data).back();
    const std::int64_t begin = own.tip().begin;
    if (own.tip().id == 1 || theirs_.leaves(own.tip()) < begin + kFirstRecordBytes) return false;
    const std::string file = "pg_wal/" + own.segment_name(begin, source_.segment_size);
    const std::int64_t offset = begin % source_.segment_size;
    const auto ours = [&] {
      std::string bytes(kFirstRecordBytes, '\0');
      std::ifstream segment(db_.data.path / file, std::ios::binary);
      return segment.seekg(offset).read(bytes.data(), kFirstRecordBytes) ? to_hex(bytes) : "";
    };
    if (ours().empty()) return false;
    const std::string theirs = source_.connection.value(
        deadline_.at_most(kInquiryTime), "SELECT encode(pg_read_binary_file($1, $2, $3, true), 'hex')",
        {file, std::to_string(offset), std::to_string(kFirstRecordBytes)});
    if (theirs.empty() || theirs == ours()) return false;
    // It may only have been about to receive that record.
    const WalEnd end = find_wal_end(db_, deadline_);
    const std::string held = ours();
    return end.ancestry.tip() == own.tip() && end.lsn >= begin + kFirstRecordBytes && !held.empty() &&
           held != theirs;
  }

  // Its files decide on a rewind, before it can take any WAL of the active's timeline from an archive.
  void restart() {
    if (++starts_ > kMostStarts)
      throw Failure("PostgreSQL does not start, or does not stay up, and its log says why");
    finish_shutdown(db_.data, progress_);
    db_.data.remove(kRecoverySignal);
    if (db_.journal.stage() != Journal::Stage::none || has_diverged()) {
      if (std::exchange(rewound_, true)) throw Failure("its timeline still differs from the active's");
      rewind(db_, source_, deadline_);
    }
    adopt_histories(db_.data, source_.histories);
    point_at(db_, source_.address);
    start_standby(db_, wanted_pin(), deadline_);
    // A former primary starts with no upstream.
    pointed_ = !db_.data.setting("primary_conninfo").empty();
    checked_files_ = true;
    began_at_ = moved_at_ = now();
  }

  void point() {
    if (!std::exchange(pointed_, true)) point_at(db_, source_.address);
  }

  // True once it streams, or there is nothing more that we can do.
  bool advance() {
    const std::optional<Postmaster> postmaster = find_postmaster(db_.data);
    if (!postmaster || postmaster->status == "stopping") {
      restart();
      return false;
    }
    std::optional<Reading> reading;
    try {
      if (postmaster->ready()) reading = session_.read(deadline_.at_most(kReadingTime));
    } catch (const LoginRefused&) {
      advance_unanswered();
      throw;
    } catch (const Failure&) {
      deadline_.check(kStreaming);
    }
    return reading ? advance_by(*reading) : advance_unanswered();
  }

  bool advance_unanswered() {
    if (!std::exchange(checked_files_, true) && has_diverged()) restart();
    point();
    return now() >= moved_at_ + kStreamingTime;  // A long recovery is no failure.
  }

  bool advance_by(const Reading& reading) {
    if (!reading.in_recovery) throw Failure("PostgreSQL is a primary");
    streams_ = reading.upstream == source_.address;
    if (streams_) return true;
    if (std::exchange(applied_, reading.applied) != applied_) moved_at_ = now();

    const Ancestry& own = timeline_at(db_.data, reading.timelines, applied_, reading.segment_size);
    const std::int64_t fork = theirs_.leaves(own.tip());
    if (applied_ > fork || is_misled(reading)) {
      restart();
    } else if (!pointed_) {
      if (!checked_files_ && reading.received > fork && now() < began_at_ + kReplayTime) return false;
      if (applied_ == fork) prepare_fork_segment(db_.data, own, source_);
      point();
    } else if (reading.hold == Reading::Hold::none || reading.hold == Reading::Hold::awaits_wal) {
      urge(reading);
    } else {
      await_replay(reading);
    }
    return false;
  }

  // It is making for a timeline that the active never took, and will not change course while it runs.
  [[nodiscard]] bool is_misled(const Reading& reading) const {
    return std::any_of(reading.timelines.begin() + 1, reading.timelines.end(), [&](const Ancestry& known) {
      const auto theirs = source_.histories.find(known.tip().id);
      return theirs == source_.histories.end() ||
             Ancestry(theirs->first, theirs->second).tip() != known.tip();
    });
  }

  // A standby asks for more WAL only when it has replayed what it has.
  void await_replay(const Reading& reading) {
    if (now() >= moved_at_ + kStreamingTime) {
      db_.set_activity(fmt::format("will stream once it has replayed what it has, which {}",
                                   reading.hold == Reading::Hold::readers  ? "queries hold up"
                                   : reading.hold == Reading::Hold::paused ? "is paused"
                                                                           : "is delayed"));
    }
    const Duration pause = std::min((now() - moved_at_) / 4, kHeldReplayPause);
    deadline_.within(pause, [] { return false; }, kStreaming);
    held_at_ = now();
  }

  void urge(const Reading& reading) {
    const Instant stalled_since = std::max(moved_at_, held_at_);
    // Anything else is the replay of one long record, or a restore_command.
    const Duration allowed = reading.hold == Reading::Hold::awaits_wal ? kStreamingTime : kLongestRestore;
    if (now() >= stalled_since + allowed) {
      if (reading.hold == Reading::Hold::awaits_wal &&
          segment_holding(applied_, reading.segment_size) < source_.oldest_segment)
        throw BeyondRepair(source_.node + " no longer has the WAL that it needs");
      throw Failure(fmt::format("PostgreSQL does not stream from {}, and its log says why", source_.node));
    }
    // Between attempts it would sleep for wal_retrieve_retry_interval. Each nudge waits longer than the last.
    if (reading.hold != Reading::Hold::awaits_wal || now() < nudge_at_) return;
    nudge_at_ = now() + std::max(kNudgeInterval, (now() - std::max(began_at_, held_at_)) / 2);
    signal_process(db_.data, reading.startup, SIGHUP);
  }

  void keep_unarchived_wal() {
    try {
      Connection& standby = session_.connection(deadline_.at_most(kInquiryTime));
      create_slot(standby, db_.node, deadline_);
      // The source's connection may have timed out during a clone.
      Connection primary(remote_login(db_.logins()), source_.address, deadline_.at_most(kInquiryTime));
      fetch_unarchived(db_, standby, primary, deadline_);
    } catch (const Failure& failure) {
      log::warn("This node may lack WAL that {} has yet to archive: {}.", source_.node, failure.what());
    }
  }

  LocalDatabase& db_;
  Source& source_;
  const Cloning& cloning_;
  const ProgressDeadline& progress_;
  const Deadline& deadline_;
  Ancestry theirs_;
  LocalSession session_;
  Instant began_at_ = now();
  Instant moved_at_ = began_at_;
  Instant held_at_;
  Instant nudge_at_;
  std::int64_t applied_ = 0;
  int starts_ = 0;
  bool checked_files_ = false;
  bool pointed_ = false;
  bool rewound_ = false;
  bool streams_ = false;
};

}  // namespace

void rejoin(LocalDatabase& db, const Task& follow, const ProgressDeadline& progress) {
  const Deadline& deadline = progress.deadline();
  const Deadline brief = deadline.at_most(kInquiryTime);
  Source source = ask_source(db, follow.active_node, follow.active_address, brief);
  if (db.has_data() && db.data.control().system != source.system) {
    throw Failure(
        fmt::format("{} has system identifier {} and {} has {}, so they are different databases; "
                    "`tanist reinit {} --yes` replaces this one",
                    db.settings.data_dir, db.data.control().system, source.node, source.system, db.node));
  }
  create_slot(source.connection, db.node, brief);
  const auto data_dir_lock = db.lock_data_dir(deadline);
  try {
    return Rejoining(db, source, follow.cloning, progress).run();
  } catch (const BeyondRepair& damage) {
    if (!db.settings.reclone) {
      throw Failure(fmt::format(
          "the data directory must be cloned again: {}; run `tanist reinit {} --yes`, or set service.reclone",
          damage.what(), db.node));
    }
    // This fails unless the source is still a primary.
    source.connection.query(deadline.at_most(kInquiryTime), "SELECT pg_current_wal_lsn()");
    log::warn("Replacing the data directory, as service.reclone allows: {}.", damage.what());
  }
  discard(db, source, progress);
  Rejoining(db, source, follow.cloning, progress).run();
}

void revive(LocalDatabase& db, const ProgressDeadline& progress) {
  const Deadline& deadline = progress.deadline();
  const auto data_dir_lock = db.lock_data_dir(deadline);
  const std::optional<Postmaster> earlier = find_postmaster(db.data);
  if (!earlier || earlier->status == "stopping") {
    finish_shutdown(db.data, progress);
    start_standby_on_own_timeline(db, deadline);
  }
  deadline.within(kStreamingTime, [&] { return running_postmaster(db.data).ready(); }, "PostgreSQL to start");
}

}  // namespace tanist::controller::postgresql
