#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "controller/services/postgresql/patience.h"
#include "support/endpoint.h"

struct pg_conn;

namespace tanist::controller::postgresql {

using Parameters = std::map<std::string, std::string>;
using Row = std::vector<std::string>;  // A null is empty.

// Whatever the server's own settings are. Compiling pg_rewind's list of files can take seconds.
inline constexpr const char* kSessionOptions =
    "-c search_path=pg_catalog -c statement_timeout=0 -c jit=off -c synchronous_commit=local "
    "-c default_transaction_read_only=off";

struct Credentials {
  std::string user;
  std::string password;

  bool operator==(const Credentials&) const = default;
};

// A live server has turned a login away: for its password, by pg_hba.conf, or for want of a free slot.
struct LoginRefused : Failure {
  using Failure::Failure;
};

// How to reach the server there, whose host may be a socket's directory. It holds no password.
Parameters parameters_for(const Credentials& credentials, const Endpoint& server);
// As a connection string.
std::string to_conninfo(const Parameters& parameters);
// Empty for a text that is no connection string.
Parameters from_conninfo(const std::string& text);
// 0 for a null.
std::int64_t to_number(const std::string& value);

// A session as the configured superuser. Every method throws Failure.
class Connection {
 public:
  Connection(const Credentials& credentials, const Endpoint& server, const Patience& patience);
  // Only begins the login.
  Connection(const Credentials& credentials, const Endpoint& server);

  // If patience runs out, the login is still under way, and this may be called again.
  void log_in(const Patience& patience);
  [[nodiscard]] bool logging_in() const;
  // Returns once the postmaster has accepted a second connection and forked a process that answers it.
  void prove_postmaster(const Patience& patience) const;

  std::vector<Row> query(const Patience& patience, const std::string& statement, const Row& arguments = {});
  // The only row, or the only value.
  Row row(const Patience& patience, const std::string& statement, const Row& arguments = {});
  std::string value(const Patience& patience, const std::string& statement, const Row& arguments = {});

  // False once it is lost, or was left in the middle of a statement.
  [[nodiscard]] bool usable() const;

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> session_;
  bool awaits_input_ = false;  // During the login.
};

}  // namespace tanist::controller::postgresql
