#pragma once

#include <libpq-fe.h>

namespace tanist::controller::postgresql {

// With the libraries that it needs, libpq would add a quarter to the memory of every member, sidecar and
// guard. So it is loaded by those that use it.
class Libpq {
  // Throws Failure.
  static void* find(const char* name);

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define TANIST_LIBPQ(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  TANIST_LIBPQ(PQclear);
  TANIST_LIBPQ(PQconnectPoll);
  TANIST_LIBPQ(PQconnectStartParams);
  TANIST_LIBPQ(PQconnectionNeedsPassword);
  TANIST_LIBPQ(PQconninfoFree);
  TANIST_LIBPQ(PQconninfoParse);
  TANIST_LIBPQ(PQconsumeInput);
  TANIST_LIBPQ(PQerrorMessage);
  TANIST_LIBPQ(PQfinish);
  TANIST_LIBPQ(PQgetResult);
  TANIST_LIBPQ(PQgetvalue);
  TANIST_LIBPQ(PQisBusy);
  TANIST_LIBPQ(PQnfields);
  TANIST_LIBPQ(PQntuples);
  TANIST_LIBPQ(PQresultErrorMessage);
  TANIST_LIBPQ(PQsendQueryParams);
  TANIST_LIBPQ(PQsetErrorVerbosity);
  TANIST_LIBPQ(PQsetNoticeProcessor);
  TANIST_LIBPQ(PQsocket);
  TANIST_LIBPQ(PQstatus);
  TANIST_LIBPQ(PQtransactionStatus);
#undef TANIST_LIBPQ
};

// Throws Failure when it cannot be loaded, and tries again at the next call.
const Libpq& libpq();

}  // namespace tanist::controller::postgresql
