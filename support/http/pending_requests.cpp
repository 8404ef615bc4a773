#include "support/http/pending_requests.h"

#include <fmt/core.h>

#include "support/http/refusal.h"

namespace tanist {

std::optional<Respond> PendingRequests::admit(const Respond& respond) {
  if (taken_.size() >= seats_) {
    respond(refusal(429, fmt::format("{} such requests are waiting already", seats_)));
    return std::nullopt;
  }
  const std::uint64_t ticket = ++last_ticket_;
  taken_.try_emplace(ticket, loop_, respond).first->second.deadline.after(timeout_, [this, ticket] {
    answer(ticket, refusal(504, "the outcome is still unknown after " + to_text(timeout_)));
  });
  return [this, ticket, send = answers_.sender()](const WebResponse& response) {
    send([this, ticket, response] { answer(ticket, response); });
  };
}

void PendingRequests::dismiss_all() {
  while (!taken_.empty())
    answer(taken_.begin()->first, refusal(503, "the sidecar stopped before the outcome was known"));
}

void PendingRequests::answer(std::uint64_t ticket, const WebResponse& response) {
  if (const auto seat = taken_.extract(ticket)) seat.mapped().respond(response);
}

}  // namespace tanist
