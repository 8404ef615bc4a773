#include "controller/presets/redis/reply.h"

#include <utility>

#include <absl/strings/match.h>

namespace tanist::controller::redis {

Refusal refusal_in(std::string_view error) {
  static constexpr std::pair<const char*, Refusal> kOpenings[] = {
      {"BUSY ", Refusal::busy},
      {"LOADING", Refusal::loading},
      {"MISCONF", Refusal::disk_error},
      {"MASTERDOWN", Refusal::stale},
      {"ERR max number of clients", Refusal::full},
      {"DENIED", Refusal::protected_mode},
      {"NOAUTH", Refusal::login},
      {"WRONGPASS", Refusal::login},
      {"NOPERM", Refusal::forbidden},
      {"ERR unknown command", Refusal::forbidden},
      {"ERR unknown subcommand", Refusal::forbidden},
  };
  for (const auto& [opening, refusal] : kOpenings) {
    if (absl::StartsWithIgnoreCase({error.data(), error.size()}, opening)) return refusal;
  }
  return Refusal::other;
}

bool Reply::shuts_out() const {
  return refusal == Refusal::full || refusal == Refusal::protected_mode || refusal == Refusal::login ||
         refusal == Refusal::forbidden;
}

std::string Reply::field(std::string_view name) const {
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    if (items[i] == name) return items[i + 1];
  }
  return "";
}

}  // namespace tanist::controller::redis
