#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include "support/alarm.h"
#include "support/http/message.h"
#include "support/mailbox.h"

namespace tanist {

// Holds requests whose answers come later from another thread. A seat stays taken when its client
// hangs up, so the seats also bound the work that callers can queue for that thread.
class PendingRequests {
 public:
  PendingRequests(asio::io_context& loop, std::size_t seats, Duration timeout)
      : loop_(loop), seats_(seats), timeout_(timeout), answers_(loop) {}

  // Returns a stand-in for `respond` that any thread may call at any time, and of whose calls only the
  // first counts. When the room is full, it refuses the request and returns nothing.
  [[nodiscard]] std::optional<Respond> admit(const Respond& respond);
  // Tells all who wait that the server stops.
  void dismiss_all();

 private:
  struct Seat {
    Seat(asio::io_context& loop, Respond to_client) : respond(std::move(to_client)), deadline(loop) {}
    Respond respond;
    Alarm deadline;
  };

  void answer(std::uint64_t ticket, const WebResponse& response);

  asio::io_context& loop_;
  std::size_t seats_;
  Duration timeout_;
  std::uint64_t last_ticket_ = 0;
  std::map<std::uint64_t, Seat> taken_;
  Mailbox answers_;
};

}  // namespace tanist
