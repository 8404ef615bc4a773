#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "config/settings.h"
#include "controller/doctor/diagnosis.h"
#include "controller/model/operator_request.h"
#include "controller/model/readiness.h"
#include "controller/model/status.h"

// Blocking calls to a sidecar's status server, for the command line.
namespace tanist::controller {

// The sidecar could not be reached, refused the caller, or is not a sidecar. what() is a sentence
// for the operator that names the address.
class StatusClientError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct FetchedStatus {
  std::string json;  // As the server sent it, with a final newline.
  Status status;     // Without active_until and standby_until.
  std::vector<FencerReadiness> fencers;
  std::vector<MemberState> ensemble;
};

struct FetchedDiagnosis {
  std::string json;
  Diagnosis diagnosis;
};

struct FetchedHistory {
  std::string json;
  std::vector<HistoryEntry> entries;
};

// GET /status, which leaves Status::nodes empty.
FetchedStatus fetch_status(const config::Status& server);
// GET /cluster?ensemble: all that /status has, the nodes and the members.
FetchedStatus fetch_cluster(const config::Status& server);
FetchedDiagnosis fetch_diagnosis(const config::Status& server);
FetchedHistory fetch_history(const config::Status& server);
// Returns once the request is carried out or given up, however long that takes.
OperatorReply post_request(const config::Status& server, const OperatorRequest& request);

}  // namespace tanist::controller
