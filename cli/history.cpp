#include <fmt/format.h>

#include "cli/commands.h"
#include "config/load.h"
#include "controller/api/status_client.h"

namespace tanist::cli {
namespace {

void print_fact(const char* label, const std::string& text) {
  fmt::print("  {:<12} {}\n", label, log::one_line(text));
}

void print_entry(const controller::HistoryEntry& entry) {
  std::string title =
      fmt::format("{}  epoch {}  {}", entry.at, static_cast<std::int64_t>(entry.epoch), entry.kind);
  if (entry.from && entry.to && entry.from != entry.to) {
    title += fmt::format(" from {} to {}", *entry.from, *entry.to);
  } else if (entry.from || entry.to) {
    title += " of " + (entry.to ? *entry.to : *entry.from);
  }
  fmt::print("{}\n", log::one_line(title));
  print_fact("cause", entry.code.empty() ? entry.cause : fmt::format("{} [{}]", entry.cause, entry.code));
  if (entry.fencer) print_fact("fenced by", *entry.fencer + ": " + entry.evidence.value_or(""));
  if (const auto left = controller::left_behind_text(entry)) print_fact("left behind", *left);
  if (entry.saved_path)
    print_fact("saved", fmt::format("{} bytes in {}", entry.saved_bytes.value_or(0), *entry.saved_path));
  std::vector<std::string> parts;
  std::int64_t total = 0;
  for (const controller::TimedPhase& phase : entry.phases) {
    parts.push_back(fmt::format("{} {}", phase.name, to_millis(phase.spent)));
    total += to_millis(phase.spent);
  }
  if (!parts.empty()) print_fact("took", fmt::format("{} ms: {}", total, fmt::join(parts, ", ")));
}

}  // namespace

int run_history(const std::string& config_file, bool as_json) {
  const auto [server, problems] = config::load_status(config_file, config::Token::skip);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  const controller::FetchedHistory history = controller::fetch_history(*server);
  if (as_json) {
    fmt::print("{}", history.json);
  } else if (history.entries.empty()) {
    fmt::print("Nothing has happened yet.\n");
  } else {
    for (const controller::HistoryEntry& entry : history.entries) print_entry(entry);
  }
  return kExitOk;
}

}  // namespace tanist::cli
