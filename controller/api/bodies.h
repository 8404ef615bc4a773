#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "controller/model/readiness.h"
#include "controller/model/status.h"
#include "support/http/refusal.h"

// The JSON that the status server and its client exchange. Invalid UTF-8 is written as U+FFFD. Readers
// of answers skip keys that they do not know, and give nothing for any other surprise.
namespace tanist::controller {

std::string encode_status(const Status& status, const std::vector<FencerReadiness>& fencers);
std::string encode_cluster(const Status& status, const std::vector<FencerReadiness>& fencers);
// These read either of the two.
std::optional<Status> decode_status(std::string_view body);
std::optional<std::vector<FencerReadiness>> decode_fencers(std::string_view body);

std::string encode_history(const std::vector<HistoryEntry>& entries);
std::optional<std::vector<HistoryEntry>> decode_history(std::string_view body);

std::string encode_pause_request(const std::string& user);
// Who asks. Nothing unless the body is empty, or an object with no key but user.
std::optional<std::string> decode_pause_request(std::string_view body);

std::string encode_handover_request(const HandoverRequest& request);
// The request, or what is wrong with it. A mistyped key is wrong, lest another node be promoted than was
// meant.
std::variant<HandoverRequest, std::string> decode_handover_request(std::string_view body);

struct VouchRequest {
  std::string node;
  std::string user;
};

std::string encode_vouch_request(const VouchRequest& request);
// Nothing unless it has both keys, with some text, and no other.
std::optional<VouchRequest> decode_vouch_request(std::string_view body);

std::string encode_maintenance_request(const MaintenanceRequest& request);
// Nothing unless it names a node, and has no unknown key. The route tells whether it is a reinit.
std::optional<MaintenanceRequest> decode_maintenance_request(std::string_view body);

std::string encode_operator_reply(const OperatorReply& outcome);
std::optional<OperatorReply> decode_operator_reply(std::string_view body);

}  // namespace tanist::controller
