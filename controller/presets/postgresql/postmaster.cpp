#include "controller/presets/postgresql/postmaster.h"

#include <csignal>
#include <fstream>
#include <sstream>
#include <tuple>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "controller/presets/postgresql/connection.h"

namespace tanist::controller::postgresql {
namespace {

constexpr Duration kImmediateShutdownTime = 500ms;
constexpr std::string_view kTheEnd = "PostgreSQL's processes to end";

// postmaster.pid. A server in single-user mode writes its pid with a minus.
struct LockFile {
  explicit LockFile(const DataDirectory& data) {
    const std::string text = data.read("postmaster.pid").value_or("");
    std::vector<std::string> lines = absl::StrSplit(text, '\n');
    lines.resize(8);
    pid = static_cast<pid_t>(to_number(lines[0]));
    instance = instance_named_by(text);
    socket = {lines[4].empty() ? lines[5] : lines[4], static_cast<std::uint16_t>(to_number(lines[3]))};
    if (socket.host == "*") socket.host = "localhost";
    if (!lines[4].empty() && !lines[4].starts_with('@')) socket.host = data.path / lines[4];
    std::uint64_t key = 0;
    std::istringstream(lines[6]) >> key >> memory;
    status = std::string(absl::StripAsciiWhitespace(lines[7]));
  }

  // Every process of a server is attached to this segment.
  [[nodiscard]] bool memory_in_use() const {
    shmid_ds about{};
    return ::shmctl(memory, IPC_STAT, &about) == 0 && about.shm_cpid == pid && about.shm_nattch > 0;
  }

  pid_t pid = 0;
  std::string instance;
  Endpoint socket;
  int memory = -1;
  std::string status;
};

std::string process_file(pid_t pid, const char* name) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/{}", pid, name)), line);
  return line;
}

bool is_postgres(pid_t pid) {
  const std::string name = process_file(pid, "comm");
  return name == "postgres" || name == "postmaster";
}

// Absent when it cannot be seen. It asks no file server, since a stranger's may be dead.
std::optional<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>> inode_of(const std::string& path) {
  struct statx about{};
  if (::statx(AT_FDCWD, path.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &about) != 0) return std::nullopt;
  return std::tuple(about.stx_dev_major, about.stx_dev_minor, about.stx_ino);
}

enum class Place { here, elsewhere, hidden };

// A path proves nothing by itself: in a container, the same one names another directory.
Place place_of(pid_t pid, const DataDirectory& data) {
  const std::string link = fmt::format("/proc/{}/cwd", pid);
  const auto theirs = inode_of(link);
  if (!theirs) return Place::hidden;
  if (theirs == inode_of(data.path)) return Place::here;
  // A server runs on for a while in a directory that was deleted under it.
  const std::filesystem::path ours = weakly_canonical(data.path);
  std::error_code gone;
  const bool deleted = std::filesystem::read_symlink(link, gone) == ours.native() + " (deleted)";
  const auto parent = deleted ? inode_of(link + "/..") : std::nullopt;
  return parent && parent == inode_of(ours.parent_path()) ? Place::here : Place::elsewhere;
}

bool works_in(pid_t pid, const DataDirectory& data) {
  return is_postgres(pid) && place_of(pid, data) == Place::here;
}

pid_t parent_of(pid_t pid) {
  const std::string stat = process_file(pid, "stat");
  char state = 0;
  pid_t parent = 0;
  std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
  return parent;
}

// Each leads a session of its own, so only its directory and its title tell a postmaster's child. A parent
// that is still there has lost its lock file.
std::vector<UniqueFd> find_backends(const DataDirectory& data) {
  std::vector<UniqueFd> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(to_number(entry.path().filename()));
    if (pid == 0 || !is_postgres(pid)) continue;
    // Each is opened before its proof, so that its pid cannot pass to a stranger in between.
    UniqueFd pidfd = open_pidfd(pid);
    if (!works_in(pid, data) || !process_file(pid, "cmdline").starts_with("postgres: ")) continue;
    const pid_t parent = parent_of(pid);
    if (UniqueFd theirs = open_pidfd(parent); works_in(parent, data)) found.push_back(std::move(theirs));
    found.push_back(std::move(pidfd));
  }
  return found;
}

pid_t find_child_that(pid_t parent, const std::function<bool(pid_t)>& fits) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(to_number(entry.path().filename()));
    if (pid != 0 && parent != 0 && parent_of(pid) == parent && fits(pid)) return pid;
  }
  return 0;
}

}  // namespace

std::string instance_named_by(const std::string& lock_file) {
  std::vector<std::string> lines = absl::StrSplit(lock_file, '\n');
  lines.resize(3);
  return lines[0] + "@" + lines[2];  // Its pid, and when it started.
}

pid_t find_process(const Postmaster& postmaster, std::string_view role) {
  return find_child_that(postmaster.pid, [&](pid_t pid) {
    // "postgres: ", perhaps cluster_name and ": ", and then the role. A session has its client's address.
    const std::string title = process_file(pid, "cmdline");
    return absl::StrContains(title, fmt::format(": {}", role)) &&
           title.find_first_of("([") == std::string::npos;
  });
}

pid_t find_child(pid_t parent) {
  return find_child_that(parent, [](pid_t) { return true; });
}

void reload_settings(const DataDirectory& data) {
  if (const std::optional<Postmaster> postmaster = find_postmaster(data)) postmaster->signal(SIGHUP);
}

std::optional<Postmaster> find_postmaster(const DataDirectory& data) {
  const LockFile lock(data);
  if (lock.pid <= 0) return std::nullopt;
  UniqueFd pidfd = open_pidfd(lock.pid);
  if (!pidfd && errno != ESRCH && errno != EINVAL && errno != ENOENT) {
    throw std::system_error(errno, std::generic_category(), "pidfd_open");
  }
  // After a reboot the pid may be anybody's, and a copied directory has the lock file of its original.
  const Place place = pidfd && is_postgres(lock.pid) ? place_of(lock.pid, data) : Place::elsewhere;
  const bool ours = place == Place::here || (place == Place::hidden && lock.memory_in_use());
  if (!ours || has_exited(pidfd)) return std::nullopt;
  return Postmaster{lock.pid, std::move(pidfd), lock.instance, lock.socket, lock.status};
}

Postmaster running_postmaster(const DataDirectory& data) {
  std::optional<Postmaster> postmaster = find_postmaster(data);
  if (!postmaster) throw Failure("PostgreSQL has stopped, and its log says why");
  return std::move(*postmaster);
}

bool has_shut_down(const Postmaster& postmaster, const DataDirectory& data) {
  return postmaster.status == "stopping" && data.control().state == Control::State::shut_down;
}

pid_t stale_pid(const DataDirectory& data) {
  const pid_t pid = std::abs(LockFile(data).pid);
  return pid != 0 && !works_in(pid, data) ? pid : 0;
}

bool kill_orphans(const DataDirectory& data) {
  const std::vector<UniqueFd> backends = find_backends(data);
  // Asked second, so that the children of a server that has just started are safe.
  if (find_postmaster(data)) return false;
  for (const UniqueFd& backend : backends) send_signal(backend, SIGKILL);
  return backends.empty() && !LockFile(data).memory_in_use();
}

void stop_server(const DataDirectory& data, int signal, const Deadline& deadline) {
  deadline.until(
      [&] {
        const std::optional<Postmaster> postmaster = find_postmaster(data);
        if (!postmaster) return kill_orphans(data);
        postmaster->signal(signal);
        deadline.until([&] { return has_exited(postmaster->pidfd); }, kTheEnd);
        return false;
      },
      kTheEnd);
}

void stop_server_now(const DataDirectory& data, const Deadline& deadline) {
  if (const std::optional<Postmaster> postmaster = find_postmaster(data)) {
    postmaster->signal(SIGQUIT);
    deadline.within(kImmediateShutdownTime, [&] { return has_exited(postmaster->pidfd); }, kTheEnd);
  }
  stop_server(data, SIGKILL, deadline);
}

void signal_process(const DataDirectory& data, pid_t pid, int signal) {
  const UniqueFd pidfd = open_pidfd(pid);
  if (!pidfd || !is_postgres(pid)) return;
  const std::optional<Postmaster> postmaster = find_postmaster(data);
  if (postmaster && parent_of(pid) == postmaster->pid) send_signal(pidfd, signal);
}

}  // namespace tanist::controller::postgresql
