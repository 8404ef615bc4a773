#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "controller/presets/postgresql/local_database.h"

// Running PostgreSQL's programs, and the user's commands, as the owner of the data directory.
namespace tanist::controller::postgresql {

using OnLine = std::function<void(const std::string&)>;

// The program ran to its end, and failed.
struct ProgramFailure : Failure {
  using Failure::Failure;
};

struct Invocation {
  std::string name;  // For messages.
  Command command;
  Environment environment;
  OnLine on_line;  // Gets its stdout and stderr. It may be null.
};

// One of bin_dir.
Invocation program(const LocalDatabase& db, const std::string& name, std::vector<std::string> arguments);
// `postgres`, told where its data and settings are.
Invocation server_program(const LocalDatabase& db, std::vector<std::string> arguments);
// Gives it the password, and returns the rest as a connection string.
std::string connect_by(Invocation& invocation, const Credentials& credentials, const Endpoint& server);

void run(const LocalDatabase& db, const Invocation& invocation, const Deadline& deadline);
// It outlives us, and logs to our stderr.
Child launch_server(const LocalDatabase& db, const Invocation& invocation);

// What pg_controldata prints, by label.
std::map<std::string, std::string> control_data(const LocalDatabase& db, const Deadline& deadline);
// What the server would take from its files at a start. Throws if it could not read them.
std::string configured(const LocalDatabase& db, const std::string& setting, const Deadline& deadline);

}  // namespace tanist::controller::postgresql
