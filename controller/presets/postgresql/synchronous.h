#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controller/model/task.h"
#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/local_database.h"

// synchronous_standby_names.
namespace tanist::controller::postgresql {

inline constexpr const char* kStandbyNames = "synchronous_standby_names";

// Whether that value is one that we wrote, and not the user's own.
bool are_our_standby_names(const std::string& value);
// With no list, it only removes one of ours.
DataDirectory::Parameters standby_names_for(const LocalDatabase& db,
                                            const std::optional<std::vector<std::string>>& nodes);
// A standby names nobody, so that from the instant of its promotion no commit is acknowledged unasked.
DataDirectory::Parameters standby_names_until_promotion(const LocalDatabase& db);

// Makes a running server's commits wait for the standbys that the cluster has on record, or for none.
class SynchronousCommit {
 public:
  explicit SynchronousCommit(const LocalDatabase& db) : db_(db) {}

  // Returns once no other standby's word can release a commit, and one of these holds all that was ever
  // acknowledged. It throws rather than wait long for that, and the next call goes on.
  void arrange(Connection& primary, const ReplicationConfig& replication, const Deadline& deadline);
  // For a standby that is about to be promoted.
  void arrange_for_promotion(const ReplicationConfig& replication, const std::function<Connection&()>& server,
                             const Deadline& deadline);

 private:
  void await_checkpointer(const Deadline& deadline);

  const LocalDatabase& db_;
  std::optional<std::vector<std::string>> confirmed_;  // By the last call.
  bool checkpointer_knows_ = false;
  std::optional<Connection> checkpoint_;  // While one is under way.
};

}  // namespace tanist::controller::postgresql
