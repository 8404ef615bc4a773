#pragma once

#include <vector>

#include "controller/api/page/html.h"
#include "controller/model/history_entry.h"

namespace tanist::controller {

// The latest entries, newest first, each with a bar of its phases. All bars share one scale.
Html timeline_html(const std::vector<HistoryEntry>& history);

}  // namespace tanist::controller
