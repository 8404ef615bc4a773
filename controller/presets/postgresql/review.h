#pragma once

#include <string>
#include <vector>

#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/reading.h"

namespace tanist::controller::postgresql {

// What a server's settings and slots mean for the cluster. It changes seldom, and takes more than a look.
struct Review {
  ServerSetup setup;
  std::vector<Notice> notices;
  std::string archive_mode;
  std::string recovery_target;  // The name of the setting that stops its replay, if any.
  std::string stranded;         // As in Observation.
};

Review review_server(const LocalDatabase& db, const Postmaster& postmaster, Connection& server,
                     const Reading& reading, const Deadline& deadline);

}  // namespace tanist::controller::postgresql
