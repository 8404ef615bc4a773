#include "controller/services/postgresql/programs.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "controller/services/postgresql/connection.h"
#include "controller/services/postgresql/postmaster.h"
#include "controller/services/postgresql/replication.h"
#include "controller/services/postgresql/timelines.h"
#include "controller/services/postgresql/worker.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::string_view kWasPrimary = "This was a primary until Tanist started it.\n";
// For the archiver and the standbys of a server that has shut down.
constexpr Duration kLongestFarewell = 5s;

Child launch(const Site& site, const std::string& name, std::vector<std::string> arguments,
             SpawnOptions options) {
  if (::geteuid() == 0) {
    throw Failure(site.settings.data_dir + " belongs to root, and not to the user that PostgreSQL runs as");
  }
  arguments.insert(arguments.begin(), site.settings.bin_dir + "/" + name);
  options.environment.emplace_back("HOME", home_directory());
  // Otherwise a server takes a zombie, or a stranger with its predecessor's pid, for a rival.
  options.environment.emplace_back("PG_GRANDPARENT_PID", std::to_string(stale_pid(site.data)));
  return spawn({std::move(arguments), "/"}, options);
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

std::vector<std::string> server_arguments(const Site& site) {
  // pg_rewind needs the hints.
  std::vector<std::string> arguments{"-D", site.settings.data_dir, "-c", "wal_log_hints=on"};
  if (!site.settings.config_file.empty()) {
    arguments.insert(arguments.end(), {"-c", "config_file=" + site.settings.config_file, "-c",
                                       "data_directory=" + site.settings.data_dir});
  }
  return arguments;
}

// A standby makes for the newest timeline that it has heard of, and will not start if it is past the fork.
void forget_unreachable_timelines(const Site& site, const Patience& patience) {
  std::vector<Ancestry> known = known_timelines(site.data);
  if (known.size() == 1) return;
  const std::map<std::string, std::string> printed = control_data(site, patience);
  const std::int64_t lsn = parse_lsn(printed.at("Minimum recovery ending location"));
  const std::int64_t timeline = to_number(printed.at("Min recovery ending loc's timeline"));
  const Control control = site.data.control();
  const Timeline reached = ancestry_of(site.data, std::max<std::int64_t>(timeline, control.timeline)).tip();
  for (; known.back().tip().id > reached.id; known.pop_back()) {
    if (!known.back().is_placeholder() &&
        known.back().leaves(reached) >= std::max(lsn, control.checkpoint + 1))
      return;
    site.data.remove(history_file(known.back().tip().id));
  }
}

void make_standby(const Site& site) {
  const DataDirectory& data = site.data;
  if (!data.has(kStandbySignal)) data.write(kStandbySignal, has_our_slots(data) ? "" : kWasPrimary);
  const Control::State state = data.control().state;
  if ((state == Control::State::shut_down || state == Control::State::in_production) &&
      !data.has("backup_label")) {
    data.configure({{"primary_conninfo", ""}});  // It dates from before the promotion.
  }
  // The checkpointer takes a moment to tell sessions that there are synchronous standbys at all.
  if (site.settings.synchronous) data.configure({{kStandbyNames, standby_names({})}});
}

}  // namespace

void run_program(const Site& site, const std::string& name, std::vector<std::string> arguments,
                 const Patience& patience, const OnLine& on_line) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  const UniqueFd output(ends[0]);
  UniqueFd theirs(ends[1]);
  Environment environment{{"LC_ALL", "C"}, {"PGOPTIONS", kSessionOptions}};
  const std::string password = site.credentials().password;
  if (!password.empty()) environment.emplace_back("PGPASSWORD", password);
  const Child child = launch(site, name, std::move(arguments),
                             {.environment = environment, .standard = {-1, ends[1], ends[1]}});
  theirs = UniqueFd();
  absl::Cleanup abandon = [&] {
    ::kill(-child.pid, SIGKILL);
    ::waitpid(child.pid, nullptr, 0);
  };
  std::string complaint;
  read_lines(output, patience, name, [&](const std::string& line) {
    if (complaint.empty() && (absl::StrContains(line, "error:") || absl::StrContains(line, "FATAL:") ||
                              absl::StrContains(line, "PANIC:"))) {
      complaint = fmt::format(" ({})", line);
    }
    if (on_line) on_line(line);
  });
  std::move(abandon).Cancel();
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(child.pid, &status, 0));
  if (status != 0) throw ProgramFailure(name + " failed" + complaint);
}

std::map<std::string, std::string> control_data(const Site& site, const Patience& patience) {
  std::map<std::string, std::string> printed;
  run_program(site, "pg_controldata", {site.settings.data_dir}, patience, [&](const std::string& line) {
    printed[line.substr(0, line.find(':'))] = line.substr(line.rfind(' ') + 1);
  });
  return printed;
}

void start_standby(const Site& site, const Patience& patience) {
  if (const std::optional<Postmaster> earlier = find_postmaster(site.data)) {
    if (!has_shut_down(*earlier, site.data)) return;
    patience.within(kLongestFarewell, [&] { return has_exited(earlier->pidfd); }, "PostgreSQL to stop");
  }
  stop_server_now(site.data, patience);
  if (site.journal.stage() != RewindJournal::Stage::none)
    throw Failure("its rewind needs an active to go on");
  make_standby(site);
  forget_unreachable_timelines(site, patience);

  std::vector<std::string> arguments = server_arguments(site);
  arguments.insert(arguments.end(), {"-p", std::to_string(site.settings.port), "-c", "hot_standby=on"});
  patience.check("PostgreSQL to start");
  const Child child = launch(site, "postgres", std::move(arguments),
                             {.standard = {-1, STDERR_FILENO, STDERR_FILENO}, .own_session = true});
  reap_later(child.pid);
  patience.until([&] { return has_exited(child.pidfd) || find_postmaster(site.data); },
                 "PostgreSQL to start");
}

bool was_primary(const DataDirectory& data) { return data.read(kStandbySignal) == kWasPrimary; }

void finish_recovery(const Site& site, const Patience& patience) {
  site.data.remove(kStandbySignal);
  std::vector<std::string> arguments = server_arguments(site);
  arguments.insert(arguments.begin(), "--single");
  // The checkpoint must remove none of the log that pg_rewind is about to read.
  arguments.insert(arguments.end(), {"-c", "wal_keep_size=2147483647", "template1"});
  const absl::Cleanup stay_a_standby = [&] { ::mknod((site.data.path / kStandbySignal).c_str(), 0600, 0); };
  run_program(site, "postgres", std::move(arguments), patience);
}

}  // namespace tanist::controller::postgresql
