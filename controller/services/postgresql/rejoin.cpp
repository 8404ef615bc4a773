#include "controller/services/postgresql/rejoin.h"

#include <algorithm>
#include <csignal>

#include <fmt/core.h>

#include "controller/services/postgresql/programs.h"
#include "controller/services/postgresql/reading.h"
#include "controller/services/postgresql/rebuild.h"
#include "controller/services/postgresql/replication.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kInquiryTime = 10s;
// How long one attempt watches the server. Progress renews it.
constexpr Duration kStreamingTime = 5s;
// A standby that is about to replay past the fork is better left unconnected until it has.
constexpr Duration kReplayTime = 200ms;
constexpr Duration kNudgeInterval = 50ms;
constexpr std::string_view kStreaming = "PostgreSQL to stream";

Source ask_source(const Site& site, const std::string& node, const Endpoint& address,
                  const Patience& patience) {
  Source source{node, address, Connection(site.credentials(), address, patience)};
  const Row row = source.connection.row(patience, R"(
    SELECT system_identifier, left(pg_walfile_name(pg_current_wal_lsn()), 8),
           (SELECT min(substr(name, 9) COLLATE "C") FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$')
    FROM pg_control_system())");
  source.system = to_number(row.at(0));
  source.timeline = parse_hex(row.at(1));
  source.oldest_segment = row.at(2);
  for (const Row& file : source.connection.query(patience, R"(
    SELECT name, pg_read_file('pg_wal/' || name) FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{8}\.history$')")) {
    source.histories[parse_hex(file.at(0))] = file.at(1);
  }
  if (site.data.has_data() && site.data.control().system != source.system) {
    throw Failure(
        fmt::format("{} has system identifier {} and {} has {}, so they are different databases; to replace "
                    "this one, stop the sidecar and PostgreSQL here and empty the directory",
                    site.settings.data_dir, site.data.control().system, node, source.system));
  }
  create_slot(source.connection, site.node, patience);
  return source;
}

// Absent while it is still starting.
std::optional<Reading> read_if_ready(const Site& site, LocalSession& session, const Patience& patience) {
  const std::optional<Postmaster> postmaster = find_postmaster(site.data);
  if (postmaster && !postmaster->ready()) return std::nullopt;
  return session.read(patience.at_most(kInquiryTime));
}

class Rejoining {
 public:
  Rejoining(Site& site, Source& source, const Patience& patience)
      : site_(site), source_(source), patience_(patience), theirs_(source.ancestry()), session_(site) {}

  void run() {
    if (!site_.data.has_data()) {
      rebuild(clone);
    } else if (site_.journal.stage() != RewindJournal::Stage::none) {
      rebuild(rewind);
    } else {
      start();
    }
    patience_.until([this] { return advance(); }, kStreaming);
  }

 private:
  void start() {
    start_standby(site_, patience_);
    began_at_ = moved_at_ = now();
  }

  // Such a directory needs the source's log before it can start.
  template <typename Means>
  void rebuild(Means means) {
    if (std::exchange(rebuilt_, true)) throw Failure("its timeline still differs from the active's");
    means(site_, source_, patience_);
    adopt_histories(site_.data, source_.histories);
    point();
    start();
  }

  void point() {
    if (!std::exchange(pointed_, true)) point_at(site_, source_.address);
  }

  // True once it streams.
  bool advance() {
    const std::optional<Reading> reading = read_if_ready(site_, session_, patience_);
    const bool late = now() >= began_at_ + kReplayTime;
    if (!reading) {
      if (late) point();
      return now() >= moved_at_ + kStreamingTime;  // A long recovery is no failure.
    }
    if (!reading->in_recovery) throw Failure("PostgreSQL is a primary");
    if (reading->upstream == source_.address) return true;
    if (std::exchange(applied_, reading->applied) != applied_) moved_at_ = now();

    const std::int64_t fork =
        theirs_.leaves(timeline_at(site_.data, reading->timelines, applied_, reading->segment_size).tip());
    if (applied_ > fork) {
      rebuild(rewind);
    } else if (is_misled(*reading)) {
      rebuild(
          [](Site& site, Source&, const Patience& patience) { stop_server(site.data, SIGINT, patience); });
    } else if (!pointed_) {
      if (late || (reading->settled && reading->received <= fork)) point();
    } else {
      urge(*reading);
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

  void urge(const Reading& reading) {
    if (now() >= moved_at_ + kStreamingTime) {
      if (segment_holding(applied_, reading.segment_size) < source_.oldest_segment) {
        throw BeyondRepair(source_.node + " no longer has the WAL that it needs");
      }
      throw Failure(fmt::format("PostgreSQL does not stream from {}, and its log says why", source_.node));
    }
    // Between attempts it would sleep for wal_retrieve_retry_interval. Each nudge waits longer than the last.
    if (now() < nudge_at_) return;
    nudge_at_ = now() + std::max(kNudgeInterval, (now() - began_at_) / 2);
    signal_process(site_.data, reading.startup, SIGHUP);
  }

  Site& site_;
  Source& source_;
  const Patience& patience_;
  Ancestry theirs_;
  LocalSession session_;
  Instant began_at_;
  Instant moved_at_;
  Instant nudge_at_;
  std::int64_t applied_ = 0;
  bool pointed_ = false;
  bool rebuilt_ = false;
};

}  // namespace

void rejoin(Site& site, const std::string& node, const Endpoint& address, const Patience& patience) {
  Source source = ask_source(site, node, address, patience.at_most(kInquiryTime));
  const auto charge = site.take_charge(patience);
  try {
    return Rejoining(site, source, patience).run();
  } catch (const BeyondRepair& damage) {
    if (!site.settings.reclone) {
      throw Failure(
          fmt::format("the data directory must be cloned again: {}; set service.reclone, or stop the sidecar "
                      "and PostgreSQL here and empty {}",
                      damage.what(), site.settings.data_dir));
    }
    // This fails unless the source is still a primary.
    source.connection.query(patience.at_most(kInquiryTime), "SELECT pg_current_wal_lsn()");
    log::warn("Replacing the data directory, as service.reclone allows: {}.", damage.what());
  }
  discard(site, source, patience);
  Rejoining(site, source, patience).run();
}

void revive(Site& site, const Patience& patience) {
  const auto charge = site.take_charge(patience);
  start_standby(site, patience);
  LocalSession session(site);
  patience.within(
      kStreamingTime, [&] { return read_if_ready(site, session, patience).has_value(); }, kStreaming);
}

}  // namespace tanist::controller::postgresql
