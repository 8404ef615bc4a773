#include "controller/presets/postgresql/observer.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/start.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

// Both together stay under the second after which the guard takes a look to have hung.
constexpr Duration kAnswerTime = 700ms;
constexpr Duration kScanTime = 100ms;
constexpr Duration kOverdueAnswerTime = 20ms;
constexpr Duration kReviewInterval = 3s;
// A standby that takes longer to open may be waiting for a primary that will never come.
constexpr Duration kOpeningTime = 2s;

std::string fingerprint_of(const Settings& settings) {
  const std::filesystem::path directory = (std::filesystem::path(settings.data_dir) / "").lexically_normal();
  return fmt::format("port {}, data directory {}", settings.port, directory.parent_path().native());
}

}  // namespace

ServiceRole role_by_files(const Postmaster& postmaster, const DataDirectory& data) {
  const bool starting = postmaster.status.empty() || postmaster.status == "starting";
  const bool recovering = starting || data.control().state != Control::State::in_production;
  return recovering && data.has(kStandbySignal) ? ServiceRole::standby : ServiceRole::active;
}

bool is_resumable(const LocalDatabase& db) {
  const DataDirectory& data = db.data;
  return db.journal.stage() == Journal::Stage::none && data.has(kControlFile) && !data.has("backup_label") &&
         !data.has(kRecoverySignal) && data.control().state == Control::State::shut_down;
}

Observer::Result Observer::look(const Deadline& deadline) {
  answered_ = false;
  std::optional<Postmaster> postmaster;
  deadline.until(
      [&] {
        postmaster = find_postmaster(db_.data);
        return postmaster || kill_orphans(db_.data);
      },
      "the backends of a dead postmaster to end");
  const bool running = postmaster && !has_shut_down(*postmaster, db_.data);
  Result seen_by_look = running ? Result{observe_running(*postmaster, deadline), postmaster->pid}
                                : Result{observe_stopped(postmaster.has_value(), deadline)};
  Observation& seen = seen_by_look.observation;
  seen.killable = !postmaster || send_signal(postmaster->pidfd, 0) || has_exited(postmaster->pidfd);
  seen.activity = db_.activity();
  seen.fingerprint = fingerprint_of(db_.settings);
  seen.saved = db_.saved();
  if (seen.has_data == true && db_.data.has(kControlFile)) {
    if (std::exchange(archiver_may_run_, seen.role != ServiceRole::standby && archiver_may_run_))
      archive_.watch_again();
    seen.archived = archive_.mark();
  } else {
    archive_.forget();
  }
  add_findings(seen);
  return seen_by_look;
}

Observation Observer::observe_stopped(bool lingering, const Deadline& deadline) {
  Observation seen{.role = ServiceRole::stopped, .has_data = db_.has_data(), .replicating = false};
  seen.archiving = lingering && archiver_may_run_;
  // A rewind or a clone may be changing the files.
  if (!*seen.has_data || !db_.activity().empty() || !db_.data.has(kControlFile)) return seen;
  const Control control = db_.data.control();
  seen.ran_as_primary = ran_as_primary(db_.data);
  if (final_ && final_->first != control) final_.reset();
  const bool resumable = is_resumable(db_);
  if (resumable && !final_) read_final_position(deadline);
  if (!final_ || !final_->second.consistent) return seen;
  seen.position = final_->second.ancestry.position(control.system, final_->second.lsn);
  seen.resumable = resumable;
  seen.was_primary = resumable && was_primary(db_.data);
  return seen;
}

void Observer::read_final_position(const Deadline& deadline) {
  try {
    final_ = {db_.data.control(), find_wal_end(db_, deadline)};
  } catch (const std::exception& failure) {
    // That it has stopped must be told all the same.
    if (!deadline.cancelled() && std::exchange(trouble_, failure.what()) != trouble_)
      log::warn("PostgreSQL's files tell no position: {}.", trouble_);
  }
}

Observation Observer::observe_running(const Postmaster& postmaster, const Deadline& deadline) {
  if (std::exchange(instance_, postmaster.instance) != postmaster.instance) {
    first_seen_at_ = now();
    reading_.reset();
    review_.reset();
    received_.reset();
    held_.emplace(db_);
  }
  final_.reset();
  Observation seen{.role = role_by_files(postmaster, db_.data),
                   .instance = postmaster.instance,
                   .has_data = true,
                   .replicating = false,
                   .loading = !postmaster.ready() && postmaster.status != "stopping"};
  try {
    if (postmaster.ready()) {
      ask_server(postmaster, seen, deadline);
      trouble_.clear();
    }
  } catch (const Failure& failure) {
    if (deadline.cancelled() || has_exited(postmaster.pidfd)) return seen;
    if (dynamic_cast<const LoginRefused*>(&failure) != nullptr) {
      seen.strain = Strain::refusing;
      seen.strain_cause = failure.what();
    }
    if (std::exchange(trouble_, failure.what()) != trouble_)
      log::warn("PostgreSQL does not answer: {}.", trouble_);
  }
  if (seen.role != ServiceRole::standby) return seen;
  if (!seen.applied && postmaster.status != "stopping") read_standbys_files(postmaster, seen, deadline);
  seen.was_primary = was_primary(db_.data);
  seen.ran_as_primary = ran_as_primary(db_.data);
  seen.fed_by_stranger = !seen.was_primary && !was_pointed(db_.data) && !has_our_slots(db_.data);
  return seen;
}

void Observer::ask_server(const Postmaster& postmaster, Observation& seen, const Deadline& deadline) {
  const Deadline brief = deadline.at_most(kAnswerTime);
  if (session_.waiting()) session_.connection(deadline.at_most(kOverdueAnswerTime));
  const Reading reading = session_.read(brief);
  keep_review(postmaster, reading, brief);
  reading_ = reading;
  answered_ = true;
  seen.role = reading.in_recovery ? ServiceRole::standby : ServiceRole::active;
  if (reading.in_recovery) return describe_standby(reading, seen, deadline);

  const Ancestry& own = timeline_at(db_.data, reading.timelines, reading.applied, reading.segment_size);
  seen.position = own.position(db_.data.control().system, reading.applied);
  seen.replicas = reading.senders;
  seen.confirmed = reading.confirmed;
  archiver_may_run_ = review_ && review_->archive_mode == "on";
  archiver_may_run_ ? archive_.watch(own, reading.segment_size) : archive_.forget();
}

void Observer::describe_standby(const Reading& reading, Observation& seen, const Deadline& deadline) {
  seen.upstream = reading.upstream;
  seen.replicating = reading.receiver != 0;
  seen.applied = reading.applied;
  seen.waits_for_readers = reading.hold == Reading::Hold::readers;
  std::int64_t end = std::max(reading.applied, reading.received.value_or(0));
  seen.whole = reading.applied;
  if (!reading.received) {
    const std::optional<WalEnd> held = held_->read(kScanTime, deadline);
    seen.loading = !held;
    if (!held) return;
    seen.whole = end = std::max(end, held->lsn);
  }
  const Ancestry& own = timeline_at(db_.data, reading.timelines, end, reading.segment_size);
  seen.position = own.position(db_.data.control().system, end);
  if (*seen.whole == end) return;
  if (!received_ || received_->ancestry().tip() != own.tip() || received_->end() < reading.applied)
    received_.emplace(db_.data, own, reading.segment_size, reading.applied);
  received_->advance(now() + kScanTime, end);
  seen.whole = std::min(received_->end(), end);
}

void Observer::read_standbys_files(const Postmaster& postmaster, Observation& seen,
                                   const Deadline& deadline) {
  if (seen.loading && now() < first_seen_at_ + kOpeningTime) return;
  // The same WAL receiver has the same upstream.
  if (reading_ && reading_->receiver != 0 && find_process(postmaster, "walreceiver") == reading_->receiver) {
    seen.upstream = reading_->upstream;
    seen.replicating = true;
  }
  const std::optional<WalEnd> held = held_->read(kScanTime, deadline);
  if (!held || !held->consistent) return;
  seen.position = held->ancestry.position(db_.data.control().system, held->lsn);
  if (!std::exchange(seen.loading, false)) return;
  seen.strain = Strain::busy;
  seen.strain_cause = "it does not open for reads, though it can be promoted";
}

void Observer::keep_review(const Postmaster& postmaster, const Reading& reading, const Deadline& deadline) {
  const bool newly_paused =
      reading.hold == Reading::Hold::paused && reading_ && reading_->hold != reading.hold;
  if (review_ && !newly_paused && now() < reviewed_at_ + kReviewInterval) return;
  // A change of role waits for this look.
  if (review_ && reading_ && reading_->in_recovery != reading.in_recovery) return doubt_review();
  try {
    review_ = review_server(db_, postmaster, session_.connection(deadline), reading, deadline);
    db_.own_standby_names = review_->setup.own_standby_names;
    db_.limits_suffice = !review_->setup.lowers_limits && review_->stranded.empty();
  } catch (const Failure&) {
    if (!review_) throw;  // Otherwise the last one stands, as under a lock on a catalog.
  }
  reviewed_at_ = now();
}

void Observer::add_findings(Observation& seen) {
  seen.notices = archive_.notices();
  if (review_ && seen.role != ServiceRole::stopped) {
    seen.setup = review_->setup;
    if (reading_ && !reading_->in_recovery) seen.setup->confirmers = reading_->confirmers;
    seen.notices.insert(seen.notices.end(), review_->notices.begin(), review_->notices.end());
  }
  if (review_ && seen.role == ServiceRole::standby) {
    seen.stranded = review_->stranded;
    if (!review_->recovery_target.empty()) {
      seen.would_evict = fmt::format(
          "{} is set, and a promotion drops all WAL after that; `tanist restart {}` starts it without",
          review_->recovery_target, db_.node);
    }
  }
  for (const Notice& notice : seen.notices) {
    if (std::ranges::count(notices_, notice.code, &Notice::code) == 0)
      log::warn("PostgreSQL: {} [{}]", notice.text, notice.code);
  }
  notices_ = seen.notices;
}

}  // namespace tanist::controller::postgresql
