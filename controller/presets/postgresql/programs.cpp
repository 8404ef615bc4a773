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

Child launch(const Site& site, const Invocation& invocation, SpawnOptions options) {
  if (::geteuid() == 0) {
    throw Failure(site.settings.data_dir + " belongs to root, and not to the user that PostgreSQL runs as");
  }
  Environment& environment = options.environment;
  environment.insert(environment.end(), invocation.environment.begin(), invocation.environment.end());
  environment.emplace_back("HOME", home_directory());
  // Otherwise a server takes a zombie, or a stranger with its predecessor's pid, for a rival.
  if (const pid_t dead = stale_pid(site.data); dead > 0) site.dead_postmaster = dead;
  environment.emplace_back("PG_GRANDPARENT_PID", std::to_string(site.dead_postmaster));
  return spawn(invocation.command, options);
}

void read_lines(const UniqueFd& pipe, const Patience& patience, const std::string& name,
                const OnLine& on_line) {
  std::string line;
  std::array<char, 4096> chunk;
  for (ssize_t size = 1; size > 0;) {
    patience.await(pipe.get(), POLLIN, name);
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

Invocation program(const Site& site, const std::string& name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), site.settings.bin_dir + "/" + name);
  return {name, {std::move(arguments), "/"}};
}

Invocation server_program(const Site& site, std::vector<std::string> arguments) {
  // pg_rewind needs the hints.
  arguments.insert(arguments.end(), {"-D", site.settings.data_dir, "-c", "wal_log_hints=on"});
  if (!site.settings.config_file.empty()) {
    arguments.insert(arguments.end(), {"-c", "config_file=" + site.settings.config_file, "-c",
                                       "data_directory=" + site.settings.data_dir});
  }
  return program(site, "postgres", std::move(arguments));
}

std::string connect_by(Invocation& invocation, const Credentials& credentials, const Endpoint& server) {
  if (!credentials.password.empty()) invocation.environment.emplace_back("PGPASSWORD", credentials.password);
  if (!credentials.replication) invocation.environment.emplace_back("PGOPTIONS", kSessionOptions);
  return to_conninfo(parameters_for(credentials, server));
}

void run(const Site& site, const Invocation& invocation, const Patience& patience) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  const UniqueFd output(ends[0]);
  UniqueFd theirs(ends[1]);
  const Child child =
      launch(site, invocation, {.environment = {{"LC_ALL", "C"}}, .standard = {-1, ends[1], ends[1]}});
  theirs = UniqueFd();
  absl::Cleanup abandon = [&] {
    ::kill(-child.pid, SIGKILL);
    ::waitpid(child.pid, nullptr, 0);
  };
  std::string complaint;
  read_lines(output, patience, invocation.name, [&](const std::string& line) {
    if (complaint.empty() && is_complaint(line)) complaint = fmt::format(" ({})", line);
    if (invocation.on_line) invocation.on_line(line);
  });
  patience.await(child.pidfd.get(), POLLIN, invocation.name);
  std::move(abandon).Cancel();
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child.pid, &status, 0));
  if (status != 0) throw ProgramFailure(invocation.name + " failed" + complaint);
}

Child launch_server(const Site& site, const Invocation& invocation) {
  Child child =
      launch(site, invocation, {.standard = {-1, STDERR_FILENO, STDERR_FILENO}, .own_session = true});
  reap_later(child.pid);
  return child;
}

std::map<std::string, std::string> control_data(const Site& site, const Patience& patience) {
  std::map<std::string, std::string> printed;
  Invocation invocation = program(site, "pg_controldata", {site.settings.data_dir});
  invocation.on_line = [&](const std::string& line) {
    printed[line.substr(0, line.find(':'))] = line.substr(line.rfind(' ') + 1);
  };
  run(site, invocation, patience);
  return printed;
}

std::string configured(const Site& site, const std::string& setting, const Patience& patience) {
  std::string value;
  Invocation invocation = server_program(site, {"-C", setting});
  invocation.on_line = [&](const std::string& line) { value = line; };  // Any warnings come first.
  run(site, invocation, patience);
  return value;
}

}  // namespace tanist::controller::postgresql
