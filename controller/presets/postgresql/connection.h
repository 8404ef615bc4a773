#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "controller/presets/postgresql/deadline.h"
#include "controller/presets/postgresql/settings.h"
#include "support/endpoint.h"

struct pg_conn;

namespace tanist::controller::postgresql {

using Parameters = std::map<std::string, std::string>;
using Row = std::vector<std::string>;  // A null is empty.

// Whatever the server's own settings are. Compiling pg_rewind's list of files can take seconds.
inline constexpr const char* kSessionOptions =
    "-c search_path=pg_catalog -c statement_timeout=0 -c jit=off -c synchronous_commit=local "
    "-c default_transaction_read_only=off -c default_transaction_isolation=read\\ committed "
    "-c lock_timeout=0 -c idle_in_transaction_session_timeout=0";

struct Credentials {
  std::string user;
  std::string password;
  std::string sslmode;  // Empty for libpq's default, as is the next.
  std::string ca_file;
  bool replication = false;  // It logs in to replicate, and to no database.

  bool operator==(const Credentials&) const = default;
};

// The superuser on this host, the superuser on another, and the user that replicates.
Credentials local_login(const Settings& settings);
Credentials remote_login(const Settings& settings);
Credentials replication_login(const Settings& settings);

// A live server has turned a login away: for its password, by pg_hba.conf, or for want of a free slot.
struct LoginRefused : Failure {
  enum class Cause { password, access, full };

  LoginRefused(Cause why, const std::string& text) : Failure(text), cause(why) {}

  Cause cause;
};

// Whether it was a server that sent this error, and not libpq that made it.
bool has_sqlstate(std::string_view error);

// How to reach the server there, whose host may be a socket's directory. It holds no password.
Parameters parameters_for(const Credentials& credentials, const Endpoint& server);
// As a connection string.
std::string to_conninfo(const Parameters& parameters);
// Empty for a text that is no connection string.
Parameters from_conninfo(const std::string& text);
// 0 for a null.
std::int64_t to_number(const std::string& value);

// A session. Every method throws Failure.
class Connection {
 public:
  Connection(const Credentials& credentials, const Endpoint& server, const Deadline& deadline);
  // Only begins the login.
  Connection(const Credentials& credentials, const Endpoint& server);

  // If the deadline passes, the login is still under way, and this may be called again.
  void log_in(const Deadline& deadline);
  [[nodiscard]] bool logging_in() const;
  // Whether the other end has taken the connection.
  [[nodiscard]] bool accepted() const;
  // Returns once the postmaster has accepted a second connection and forked a process that answers it.
  void prove_postmaster(const Deadline& deadline) const;

  std::vector<Row> query(const Deadline& deadline, const std::string& statement, const Row& arguments = {});
  // Its two halves. If the deadline passes, receive() may be called again.
  void send(const std::string& statement, const Row& arguments = {});
  std::vector<Row> receive(const Deadline& deadline);
  [[nodiscard]] bool in_statement() const;
  // Whether receive() would return at once.
  bool has_answer();
  // The only row, or the only value.
  Row row(const Deadline& deadline, const std::string& statement, const Row& arguments = {});
  std::string value(const Deadline& deadline, const std::string& statement, const Row& arguments = {});

  // False once it is lost, or was left in the middle of a statement.
  [[nodiscard]] bool usable() const;

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> session_;
  bool awaits_input_ = false;  // During the login.
};

// A connection that outlasts a wait that was given up. Behind a lock on a catalog, each abandoned login or
// statement would keep one of the server's slots for as long as the lock lasts.
class KeptConnection {
 public:
  // Goes on with what is under way, or connects anew if it must.
  Connection& get(const Credentials& credentials, const Endpoint& server, const Deadline& deadline);
  // The connection, while a login or a statement is still under way on it. Otherwise null.
  [[nodiscard]] const Connection* waiting() const;
  void close() { connection_.reset(); }

 private:
  static constexpr Duration kFirstLongestWait = 10s;

  std::optional<Connection> connection_;
  Instant used_at_;
  Duration longest_wait_ = kFirstLongestWait;  // One backend may be stuck while a new one would get through.
};

}  // namespace tanist::controller::postgresql
