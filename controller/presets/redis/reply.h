#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tanist::controller::redis {

// What an error from Redis means.
enum class Refusal {
  other,
  busy,  // A script, a function or a module's command is running.
  loading,
  disk_error,      // MISCONF: it takes no writes since it cannot save.
  stale,           // MASTERDOWN: a replica that serves no stale data has no link.
  full,            // maxclients.
  protected_mode,  // It takes no connections from other hosts.
  login,
  forbidden,  // By an ACL, or the command is renamed or newer than the server.
};

Refusal refusal_in(std::string_view error);

struct Reply {
  enum class Kind {
    value,
    error,        // Redis said no, to the command or to our login.
    no_listener,  // This very host says that nothing listens at the address.
    unreachable,
    lost,  // The connection ended first, so the command may or may not have run.
  };

  Kind kind = Kind::value;
  std::string text;  // A string's value, or else the cause of the failure.
  Refusal refusal{};
  std::vector<std::string> items;  // An array's elements, with all but strings left empty.

  [[nodiscard]] bool ok() const { return kind == Kind::value; }
  [[nodiscard]] bool answered() const { return ok() || kind == Kind::error; }
  // It is alive, and shuts us out for a cause that lies with the clients or the config.
  [[nodiscard]] bool shuts_out() const;
  // The value that follows `name` in a reply to CONFIG GET or HELLO. Empty when there is none.
  [[nodiscard]] std::string field(std::string_view name) const;
};

using Words = std::vector<std::string>;
using OnReply = std::function<void(const Reply&)>;

}  // namespace tanist::controller::redis
