#pragma once

#include <optional>
#include <string>

#include "controller/failover/facts/facts.h"
#include "controller/failover/facts/reporter.h"
#include "controller/failover/replication/erasure.h"

namespace tanist::controller {

// Has the data that a follow would erase saved aside first, and puts each such erasure into the history.
class DataSaver {
 public:
  DataSaver(const Facts& facts, Step& step, Reporter& reporter)
      : facts_(facts), step_(step), reporter_(reporter) {}

  // Call it on each step.
  void collect();
  // Whether the data may be erased now. If not, it sees to the copy.
  bool may_erase(Saving saving);
  // What stands in the way, after may_erase() has said no.
  [[nodiscard]] Reason obstacle(const std::string& active) const;

 private:
  // What a copy is of. A detached standby's data changes only with one of these.
  struct Contents {
    std::string instance;
    std::optional<Position> position;

    bool operator==(const Contents&) const = default;
  };

  struct Attempt {
    Contents contents;
    Saving saving{};
    std::string earlier_id;
    Pending<ActionFinished> start;
  };

  void fail(std::string cause);
  void record(const SavedData& saved);

  const Facts& facts_;
  Step& step_;
  Reporter& reporter_;
  std::optional<Attempt> attempt_;
  std::optional<Contents> settled_;
  std::string failure_;
  BackOff retry_;
  // An attempt that proved impossible may have written much, so it waits for a reload or a long while.
  std::shared_ptr<const config::Settings> impossible_under_;
  Instant impossible_at_;
  std::string recorded_id_;
};

}  // namespace tanist::controller
