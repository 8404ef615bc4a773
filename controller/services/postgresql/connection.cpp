#include "controller/services/postgresql/connection.h"

#include <algorithm>
#include <array>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "controller/services/postgresql/libpq.h"
#include "controller/services/postgresql/worker.h"
#include "support/spawn.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::string_view kAnAnswer = "PostgreSQL to answer";
// Too many connections, a wrong password, no pg_hba.conf line or no such role, and no right to connect.
constexpr std::array kRefusalStates{" 53300: ", " 28P01: ", " 28000: ", " 42501: "};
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

Parameters parameters_for(const Credentials& credentials, const Endpoint& server) {
  // A host that falls silent is given up in about ten seconds.
  return {{"host", server.host},        {"port", std::to_string(server.port)},
          {"user", credentials.user},   {"dbname", "postgres"},
          {"connect_timeout", "5"},     {"keepalives_idle", "4"},
          {"keepalives_interval", "2"}, {"keepalives_count", "3"}};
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

Connection::Connection(const Credentials& credentials, const Endpoint& server, const Patience& patience)
    : Connection(credentials, server) {
  log_in(patience);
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
                     {"application_name", "tanist"},
                     {"options", kSessionOptions}});
  session_.reset(begin_connecting(parameters));
  if (libpq().PQstatus(session_.get()) == CONNECTION_BAD) fail();
  libpq().PQsetErrorVerbosity(session_.get(), PQERRORS_VERBOSE);  // For the SQLSTATE of a refusal.
  libpq().PQsetNoticeProcessor(session_.get(), [](void*, const char*) {}, nullptr);
}

void Connection::log_in(const Patience& patience) {
  while (logging_in()) {
    patience.await(libpq().PQsocket(session_.get()), awaits_input_ ? POLLIN : POLLOUT, kAnAnswer);
    awaits_input_ = libpq().PQconnectPoll(session_.get()) == PGRES_POLLING_READING;
  }
  if (libpq().PQstatus(session_.get()) == CONNECTION_OK) return;
  const std::string error = libpq().PQerrorMessage(session_.get());
  const bool refused =
      std::ranges::any_of(kRefusalStates, [&](const char* state) { return absl::StrContains(error, state); });
  if (refused || libpq().PQconnectionNeedsPassword(session_.get()) != 0)
    throw LoginRefused(first_line(error));
  fail();
}

bool Connection::logging_in() const {
  const ConnStatusType status = libpq().PQstatus(session_.get());
  return status != CONNECTION_OK && status != CONNECTION_BAD;
}

void Connection::prove_postmaster(const Patience& patience) const {
  constexpr const char* kSilent = "PostgreSQL takes no new connection";
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (::getpeername(libpq().PQsocket(session_.get()), address, &size) != 0) throw Failure(kSilent);
  const UniqueFd second(::socket(storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (::connect(second.get(), address, size) != 0 && errno != EINPROGRESS) throw Failure(kSilent);
  patience.await(second.get(), POLLOUT, kAnAnswer);
  if (::send(second.get(), kSslRequest.data(), kSslRequest.size(), MSG_NOSIGNAL) < 0) throw Failure(kSilent);
  patience.await(second.get(), POLLIN, kAnAnswer);
  // A postmaster that cannot fork sends an error.
  char answer = 0;
  if (::recv(second.get(), &answer, 1, 0) != 1 || (answer != 'N' && answer != 'S')) throw Failure(kSilent);
}

std::vector<Row> Connection::query(const Patience& patience, const std::string& statement,
                                   const Row& arguments) {
  patience.check(kAnAnswer);
  std::vector<const char*> values;
  for (const std::string& argument : arguments) values.push_back(argument.c_str());
  if (libpq().PQsendQueryParams(session_.get(), statement.c_str(), static_cast<int>(values.size()), nullptr,
                                values.data(), nullptr, nullptr, 0) == 0) {
    fail();
  }
  std::vector<Row> rows;
  std::string error;
  for (;;) {
    while (libpq().PQisBusy(session_.get()) != 0) {
      patience.await(libpq().PQsocket(session_.get()), POLLIN, kAnAnswer);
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

Row Connection::row(const Patience& patience, const std::string& statement, const Row& arguments) {
  return query(patience, statement, arguments).at(0);
}

std::string Connection::value(const Patience& patience, const std::string& statement, const Row& arguments) {
  return row(patience, statement, arguments).at(0);
}

bool Connection::usable() const {
  // An idle session is sent nothing but the news of its end.
  pollfd request{.fd = libpq().PQsocket(session_.get()), .events = POLLIN};
  return libpq().PQtransactionStatus(session_.get()) == PQTRANS_IDLE && ::poll(&request, 1, 0) == 0;
}

void Connection::fail() const { throw Failure(first_line(libpq().PQerrorMessage(session_.get()))); }

}  // namespace tanist::controller::postgresql
