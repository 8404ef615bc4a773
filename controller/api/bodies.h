#pragma once

#include <optional>
#include <string>
#include <string_view>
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

}  // namespace tanist::controller
