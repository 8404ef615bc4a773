#include "controller/presets/postgresql/connection.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "controller/presets/postgresql/libpq.h"
#include "controller/presets/postgresql/worker.h"
#include "support/spawn.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::string_view kAnAnswer = "PostgreSQL to answer";
constexpr std::array<std::pair<const char*, LoginRefused::Cause>, 4> kRefusalStates{{
    {" 53300: ", LoginRefused::Cause::full},
    {" 28P01: ", LoginRefused::Cause::password},
    {" 28000: ", LoginRefused::Cause::access},  // No pg_hba.conf line, or no such role.
    {" 42501: ", LoginRefused::Cause::access},  // No right to connect, or to replicate.
}};
// The protocol's SSLRequest. A new backend answers it before it reads any catalog.
constexpr std::array<unsigned char, 8> kSslRequest{0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f};

std::string first_line(std::string_view text) { return std::string(text.substr(0, text.find('\n'))); }

PGconn* begin_connecting(const Parameters& parameters) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : parameters) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  values.push_back(nullptr);
  return libpq().PQconnectStartParams(keys.data(), values.data(), 0);
}

std::vector<Row> rows_of(const PGresult* result) {
  std::vector<Row> rows(libpq().PQntuples(result));
  for (int row = 0; row < libpq().PQntuples(result); ++row) {
    for (int column = 0; column < libpq().PQnfields(result); ++column) {
      rows[row].emplace_back(libpq().PQgetvalue(result, row, column));
    }
  }
  return rows;
}

}  // namespace

Credentials local_login(const Settings& settings) { return {settings.user, settings.password}; }

Credentials remote_login(const Settings& settings) {
  return {settings.user, settings.password, settings.sslmode, settings.ca_file};
}

Credentials replication_login(const Settings& settings) {
  const bool apart = !settings.replication_user.empty();
  return {apart ? settings.replication_user : settings.user,
          apart ? settings.replication_password : settings.password, settings.sslmode, settings.ca_file,
          true};
}

// The code stands between two colons. The words around it may be in any language.
bool has_sqlstate(std::string_view error) {
  constexpr std::string_view kBefore = ":  ";
  constexpr std::size_t kLength = 5;
  const std::size_t found = error.find(kBefore);
  return found != std::string_view::npos && error.substr(found + kBefore.size()).find(": ") == kLength;
}

Parameters parameters_for(const Credentials& credentials, const Endpoint& server) {
  // A host that falls silent is given up in about ten seconds.
  Parameters parameters{{"host", server.host},        {"port", std::to_string(server.port)},
                        {"user", credentials.user},   {"dbname", "postgres"},
                        {"connect_timeout", "5"},     {"keepalives_idle", "4"},
                        {"keepalives_interval", "2"}, {"keepalives_count", "3"}};
  if (!credentials.sslmode.empty()) parameters["sslmode"] = credentials.sslmode;
  if (!credentials.ca_file.empty()) parameters["sslrootcert"] = credentials.ca_file;
  return parameters;
}

std::string to_conninfo(const Parameters& parameters) {
  std::string text;
  for (const auto& [key, value] : parameters) {
    const std::string escaped = absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"'", "\\'"}});
    text += fmt::format("{}{}='{}'", text.empty() ? "" : " ", key, escaped);
  }
  return text;
}

Parameters from_conninfo(const std::string& text) {
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      libpq().PQconninfoParse(text.c_str(), nullptr), libpq().PQconninfoFree);
  Parameters parameters;
  for (const PQconninfoOption* option = options.get(); option != nullptr && option->keyword != nullptr;
       ++option) {
    if (option->val != nullptr) parameters[option->keyword] = option->val;
  }
  return parameters;
}

std::int64_t to_number(const std::string& value) {
  std::int64_t number = 0;
  return absl::SimpleAtoi(value, &number) ? number : 0;
}

Connection::Connection(const Credentials& credentials, const Endpoint& server, const Deadline& deadline)
    : Connection(credentials, server) {
  log_in(deadline);
}

Connection::Connection(const Credentials& credentials, const Endpoint& server)
    : session_(nullptr, libpq().PQfinish) {
  Parameters parameters = parameters_for(credentials, server);
  // HOME may be root's.
  const std::string home = home_directory();
  parameters.insert({{"password", credentials.password},
                     {"passfile", home + "/.pgpass"},
                     {"sslcert", home + "/.postgresql/postgresql.crt"},
                     {"sslkey", home + "/.postgresql/postgresql.key"},
                     {"sslrootcert", home + "/.postgresql/root.crt"},
                     {"application_name", "tanist"}});
  parameters.insert(credentials.replication ? std::pair("replication", "true")
                                            : std::pair("options", kSessionOptions));
  session_.reset(begin_connecting(parameters));
  if (libpq().PQstatus(session_.get()) == CONNECTION_BAD) fail();
  libpq().PQsetErrorVerbosity(session_.get(), PQERRORS_VERBOSE);  // For the SQLSTATE of a refusal.
  libpq().PQsetNoticeProcessor(session_.get(), [](void*, const char*) {}, nullptr);
}

void Connection::log_in(const Deadline& deadline) {
  while (logging_in()) {
    deadline.await(libpq().PQsocket(session_.get()), awaits_input_ ? POLLIN : POLLOUT, kAnAnswer);
    awaits_input_ = libpq().PQconnectPoll(session_.get()) == PGRES_POLLING_READING;
  }
  if (libpq().PQstatus(session_.get()) == CONNECTION_OK) return;
  const std::string error = libpq().PQerrorMessage(session_.get());
  for (const auto& [state, cause] : kRefusalStates) {
    if (absl::StrContains(error, state)) throw LoginRefused(cause, first_line(error));
  }
  if (libpq().PQconnectionNeedsPassword(session_.get()) != 0)
    throw LoginRefused(LoginRefused::Cause::password, first_line(error));
  fail();
}

bool Connection::logging_in() const {
  const ConnStatusType status = libpq().PQstatus(session_.get());
  return status != CONNECTION_OK && status != CONNECTION_BAD;
}

bool Connection::accepted() const {
  const ConnStatusType status = libpq().PQstatus(session_.get());
  return status != CONNECTION_STARTED && status != CONNECTION_NEEDED && status != CONNECTION_BAD;
}

void Connection::prove_postmaster(const Deadline& deadline) const {
  constexpr const char* kSilent = "PostgreSQL takes no new connection";
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (::getpeername(libpq().PQsocket(session_.get()), address, &size) != 0) throw Failure(kSilent);
  const UniqueFd second(::socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(second.get(), address, size) != 0 && errno != EINPROGRESS) throw Failure(kSilent);
  deadline.await(second.get(), POLLOUT, kAnAnswer);
  if (::send(second.get(), kSslRequest.data(), kSslRequest.size(), MSG_NOSIGNAL) < 0) throw Failure(kSilent);
  deadline.await(second.get(), POLLIN, kAnAnswer);
  // A postmaster that cannot fork sends an error.
  char answer = 0;
  if (::recv(second.get(), &answer, 1, 0) != 1 || (answer != 'N' && answer != 'S')) throw Failure(kSilent);
}

std::vector<Row> Connection::query(const Deadline& deadline, const std::string& statement,
                                   const Row& arguments) {
  deadline.check(kAnAnswer);
  send(statement, arguments);
  return receive(deadline);
}

void Connection::send(const std::string& statement, const Row& arguments) {
  std::vector<const char*> values;
  for (const std::string& argument : arguments) values.push_back(argument.c_str());
  if (libpq().PQsendQueryParams(session_.get(), statement.c_str(), static_cast<int>(values.size()), nullptr,
                                values.data(), nullptr, nullptr, 0) == 0) {
    fail();
  }
}

bool Connection::in_statement() const {
  return libpq().PQtransactionStatus(session_.get()) == PQTRANS_ACTIVE;
}

bool Connection::has_answer() {
  return libpq().PQconsumeInput(session_.get()) == 0 || libpq().PQisBusy(session_.get()) == 0;
}

std::vector<Row> Connection::receive(const Deadline& deadline) {
  std::vector<Row> rows;
  std::string error;
  for (;;) {
    while (libpq().PQisBusy(session_.get()) != 0) {
      deadline.await(libpq().PQsocket(session_.get()), POLLIN, kAnAnswer);
      if (libpq().PQconsumeInput(session_.get()) == 0) fail();
    }
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(libpq().PQgetResult(session_.get()),
                                                                libpq().PQclear);
    if (!result) break;
    rows = rows_of(result.get());
    if (error.empty()) error = first_line(libpq().PQresultErrorMessage(result.get()));
  }
  if (!error.empty()) throw Failure(error);
  return rows;
}

Row Connection::row(const Deadline& deadline, const std::string& statement, const Row& arguments) {
  return query(deadline, statement, arguments).at(0);
}

std::string Connection::value(const Deadline& deadline, const std::string& statement, const Row& arguments) {
  return row(deadline, statement, arguments).at(0);
}

bool Connection::usable() const {
  // An idle session is sent nothing but the news of its end.
  pollfd request{.fd = libpq().PQsocket(session_.get()), .events = POLLIN};
  return libpq().PQtransactionStatus(session_.get()) == PQTRANS_IDLE && ::poll(&request, 1, 0) == 0;
}

void Connection::fail() const { throw Failure(first_line(libpq().PQerrorMessage(session_.get()))); }

Connection& KeptConnection::get(const Credentials& credentials, const Endpoint& server,
                                const Deadline& deadline) {
  if (waiting() != nullptr && now() >= used_at_ + longest_wait_) {
    longest_wait_ *= 2;
    close();
  }
  try {
    if (connection_ && connection_->in_statement()) connection_->receive(deadline);
  } catch (const Failure&) {
    if (connection_->in_statement()) throw;  // Otherwise the answer was an error, which nobody awaits.
  }
  if (!connection_ || (!connection_->logging_in() && !connection_->usable())) {
    used_at_ = now();
    connection_.emplace(credentials, server);
  }
  connection_->log_in(deadline);
  used_at_ = now();
  longest_wait_ = kFirstLongestWait;
  return *connection_;
}

const Connection* KeptConnection::waiting() const {
  return connection_ && (connection_->logging_in() || connection_->in_statement()) ? &*connection_ : nullptr;
}

}  // namespace tanist::controller::postgresql
