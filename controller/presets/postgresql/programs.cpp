#include "controller/presets/postgresql/programs.h"

#include <array>
#include <csignal>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "controller/presets/postgresql/connection.h"
#include "controller/presets/postgresql/postmaster.h"
#include "controller/presets/postgresql/worker.h"

namespace tanist::controller::postgresql {
namespace {

Child launch(const LocalDatabase& db, const Invocation& invocation, SpawnOptions options) {
  if (::geteuid() == 0) {
    throw Failure(db.settings.data_dir + " belongs to root, and not to the user that PostgreSQL runs as");
  }
  Environment& environment = options.environment;
  environment.insert(environment.end(), invocation.environment.begin(), invocation.environment.end());
  environment.emplace_back("HOME", home_directory());
  // Otherwise a server takes a zombie, or a stranger with its predecessor's pid, for a rival.
  if (const pid_t dead = stale_pid(db.data); dead > 0) db.dead_postmaster = dead;
  environment.emplace_back("PG_GRANDPARENT_PID", std::to_string(db.dead_postmaster));
  return spawn(invocation.command, options);
}

void read_lines(const UniqueFd& pipe, const Deadline& deadline, const std::string& name,
                const OnLine& on_line) {
  std::string line;
  std::array<char, 4096> chunk;
  for (ssize_t size = 1; size > 0;) {
    deadline.await(pipe.get(), POLLIN, name);
    size = ::read(pipe.get(), chunk.data(), chunk.size());
    for (ssize_t index = 0; index < size; ++index) {
      chunk[index] == '\n' ? on_line(std::exchange(line, "")) : line.push_back(chunk[index]);
    }
  }
}

bool is_complaint(const std::string& line) {
  return absl::StrContains(line, "error:") || absl::StrContains(line, "ERROR:") ||
         absl::StrContains(line, "FATAL:") || absl::StrContains(line, "PANIC:");
}

}  // namespace

Invocation program(const LocalDatabase& db, const std::string& name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), db.settings.bin_dir + "/" + name);
  return {name, {std::move(arguments), "/"}};
}

Invocation server_program(const LocalDatabase& db, std::vector<std::string> arguments) {
  // pg_rewind needs the hints.
  arguments.insert(arguments.end(), {"-D", db.settings.data_dir, "-c", "wal_log_hints=on"});
  if (!db.settings.config_file.empty()) {
    arguments.insert(arguments.end(), {"-c", "config_file=" + db.settings.config_file, "-c",
                                       "data_directory=" + db.settings.data_dir});
  }
  return program(db, "postgres", std::move(arguments));
}

std::string connect_by(Invocation& invocation, const Credentials& credentials, const Endpoint& server) {
  if (!credentials.password.empty()) invocation.environment.emplace_back("PGPASSWORD", credentials.password);
  if (!credentials.replication) invocation.environment.emplace_back("PGOPTIONS", kSessionOptions);
  return to_conninfo(parameters_for(credentials, server));
}

void run(const LocalDatabase& db, const Invocation& invocation, const Deadline& deadline) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  const UniqueFd output(ends[0]);
  UniqueFd theirs(ends[1]);
  const Child child =
      launch(db, invocation, {.environment = {{"LC_ALL", "C"}}, .standard = {-1, ends[1], ends[1]}});
  theirs = UniqueFd();
  absl::Cleanup abandon = [&] {
    ::kill(-child.pid, SIGKILL);
    ::waitpid(child.pid, nullptr, 0);
  };
  std::string complaint;
  read_lines(output, deadline, invocation.name, [&](const std::string& line) {
    if (complaint.empty() && is_complaint(line)) complaint = fmt::format(" ({})", line);
    if (invocation.on_line) invocation.on_line(line);
  });
  deadline.await(child.pidfd.get(), POLLIN, invocation.name);
  std::move(abandon).Cancel();
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child.pid, &status, 0));
  if (status != 0) throw ProgramFailure(invocation.name + " failed" + complaint);
}

Child launch_server(const LocalDatabase& db, const Invocation& invocation) {
  Child child = launch(db, invocation, {.standard = {-1, STDERR_FILENO, STDERR_FILENO}, .own_session = true});
  reap_later(child.pid);
  return child;
}

std::map<std::string, std::string> control_data(const LocalDatabase& db, const Deadline& deadline) {
  std::map<std::string, std::string> printed;
  Invocation invocation = program(db, "pg_controldata", {db.settings.data_dir});
  invocation.on_line = [&](const std::string& line) {
    printed[line.substr(0, line.find(':'))] = line.substr(line.rfind(' ') + 1);
  };
  run(db, invocation, deadline);
  return printed;
}

std::string configured(const LocalDatabase& db, const std::string& setting, const Deadline& deadline) {
  std::string value;
  Invocation invocation = server_program(db, {"-C", setting});
  invocation.on_line = [&](const std::string& line) { value = line; };  // Any warnings come first.
  run(db, invocation, deadline);
  return value;
}

}  // namespace tanist::controller::postgresql
