#pragma once

#include <cstdint>
#include <optional>

#include "controller/presets/postgresql/archive.h"
#include "controller/presets/postgresql/progress_deadline.h"
#include "controller/presets/postgresql/reading.h"
#include "controller/presets/postgresql/synchronous.h"

namespace tanist::controller::postgresql {

// The server is still a standby, and has no order to become anything else.
struct PromotionNotBegun : Failure {
  using Failure::Failure;
};

// Makes the server a primary, whether it runs or not. It goes by files and signals, so it works on a standby
// that will not open, or lets nobody log in. The caller is in charge of the site.
class Promotion {
 public:
  struct Parts {
    LocalDatabase& db;
    LocalSession& session;
    SynchronousCommit& commits;
    Archive& archive;
  };

  // `last_reading` is of the server that runs now, if it has answered.
  Promotion(const Parts& parts, const ReplicationConfig& replication, const ProgressDeadline& progress,
            std::optional<Reading> last_reading)
      : db_(parts.db),
        session_(parts.session),
        commits_(parts.commits),
        archive_(parts.archive),
        replication_(replication),
        progress_(progress),
        last_reading_(std::move(last_reading)) {}

  void run();

 private:
  void resume_in_place();
  void start_as_standby();
  // Returns the position that the new timeline must hold.
  std::int64_t prepare();
  void await_end_of_recovery();
  void end_conflicting_queries();
  void check_fork(std::int64_t held) const;
  void name_standbys();

  LocalDatabase& db_;
  LocalSession& session_;
  SynchronousCommit& commits_;
  Archive& archive_;
  const ReplicationConfig& replication_;
  const ProgressDeadline& progress_;
  std::optional<Reading> last_reading_;
};

}  // namespace tanist::controller::postgresql
