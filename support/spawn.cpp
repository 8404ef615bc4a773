#include "support/spawn.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/assert.h"
#include "support/background.h"

namespace tanist {
namespace {

bool is_ours_alone(std::string_view variable) {
  return variable.starts_with("TANIST_") || variable.starts_with("WATCHDOG_") || variable == "NOTIFY_SOCKET";
}

std::vector<std::string> child_environment(const Environment& extra) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const bool replaced = std::ranges::any_of(extra, [&](const auto& added) { return added.first == name; });
    if (!replaced && !is_ours_alone(name)) entries.emplace_back(text);
  }
  for (const auto& [name, value] : extra) entries.push_back(std::string(name).append("=").append(value));
  return entries;
}

std::vector<char*> as_c_array(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> places_to_look(const std::string& program) {
  if (program.find('/') != std::string::npos) return {program};
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "/bin:/usr/bin");
  std::vector<std::string> places;
  for (std::string folder; std::getline(folders, folder, ':');)
    places.push_back(std::filesystem::path(folder) / program);
  return places;
}

// In shared memory, since ThreadSanitizer turns vfork into fork.
std::shared_ptr<std::atomic<int>> cell_shared_with_child() {
  void* page = ::mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {new (page) std::atomic<int>(0), [](std::atomic<int>* cell) { ::munmap(cell, sizeof(int)); }};
}

// All that a child needs, since it borrows our memory until its program starts and may allocate none.
// posix_spawn works the same way, but keeps the pid to itself until then, which on a dead mount is never.
class Launch {
 public:
  Launch(const Command& command, const SpawnOptions& options)
      : command_(command),
        options_(options),
        environment_(child_environment(options.environment)),
        places_(places_to_look(program())),
        argv_(as_c_array(command_.argv)),
        envp_(as_c_array(environment_)) {}

  [[nodiscard]] const std::string& program() const {
    return options_.program.empty() ? command_.argv.at(0) : options_.program;
  }

  // Returns once the program has started, or the child has ended.
  void run() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);  // No handler of ours may run in the child.
    // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn tells the pid only once the program has loaded.
    const pid_t child = ::vfork();
    if (child == 0) become_program();
    if (child < 0) *error = errno;
    publish(child);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  std::atomic<pid_t> pid = 0;  // Set once it leads its group; -1 if there is no child.
  const std::shared_ptr<std::atomic<int>> error = cell_shared_with_child();

 private:
  void publish(pid_t child) {
    pid = child;
    pid.notify_all();
  }

  [[noreturn, gnu::noinline]] void become_program() {
    constexpr int kNotStartedStatus = 127;
    options_.own_session ? ::setsid() : ::setpgid(0, 0);
    publish(::getpid());
    const bool ready =
        set_descriptors() && (command_.directory.empty() || ::chdir(command_.directory.c_str()) == 0);
    *error = ready ? execute() : errno;
    ::_exit(kNotStartedStatus);
  }

  [[nodiscard]] bool set_descriptors() const {
    for (int target = 0; target <= STDERR_FILENO; ++target) {
      const int source =
          options_.standard[target] >= 0 ? options_.standard[target] : ::open("/dev/null", O_RDWR);
      if (source < 0 || ::dup2(source, target) < 0 || ::fcntl(target, F_SETFD, 0) < 0) return false;
    }
    ::closefrom(STDERR_FILENO + 1);  // Neither asio's sockets nor httplib's are close-on-exec.
    return true;
  }

  // Returns only with an errno.
  [[nodiscard]] int execute() const {
    // By system call, since glibc will not touch the two signals that it reserves.
    const std::array<std::uint64_t, 4> zeros{};  // As an action, the default; as a mask, empty.
    for (int signal = 1; signal < NSIG; ++signal)
      ::syscall(SYS_rt_sigaction, signal, zeros.data(), nullptr, NSIG / 8);
    ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros.data(), nullptr, NSIG / 8);
    int failure = ENOENT;
    for (const std::string& place : places_) {
      ::execve(place.c_str(), argv_.data(), envp_.data());
      if (errno != ENOENT && errno != ENOTDIR && errno != EACCES) return errno;
      if (failure != EACCES) failure = errno;
    }
    return failure;
  }

  const Command command_;
  const SpawnOptions options_;
  const std::vector<std::string> environment_;
  const std::vector<std::string> places_;
  const std::vector<char*> argv_;
  const std::vector<char*> envp_;
};

Child child_of(const std::shared_ptr<Launch>& launch) {
  launch->pid.wait(0);
  if (launch->pid < 0) throw std::system_error(*launch->error, std::generic_category(), launch->program());
  Child child{launch->pid, open_pidfd(launch->pid), launch->error};
  if (child.pidfd) return child;
  const int error = errno;
  ::kill(-child.pid, SIGKILL);
  reap_later(child.pid);
  throw std::system_error(error, std::generic_category(), "pidfd_open");
}

bool is_running(pid_t pid) {
  const UniqueFd pidfd = open_pidfd(pid);
  return pidfd ? !has_exited(pidfd) : errno != ESRCH;
}

// Asks by system call and opens no file under /proc/PID, which a stuck process could make us wait for.
std::vector<pid_t> running_processes(pid_t (*property)(pid_t), pid_t value) {
  std::vector<pid_t> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    if (pid > 0 && property(pid) == value && is_running(pid)) found.push_back(pid);
  }
  return found;
}

}  // namespace

UniqueFd::~UniqueFd() {
  if (fd_ >= 0) ::close(fd_);
}

Child spawn(const Command& command, const SpawnOptions& options) {
  TANIST_ASSERT(!command.argv.empty());
  const auto launch = std::make_shared<Launch>(command, options);
  launch->run();
  Child child = child_of(launch);
  if (*launch->error == 0) return child;
  reap_later(child.pid);
  throw std::system_error(*launch->error, std::generic_category(), launch->program());
}

Child spawn_without_waiting(const Command& command, const SpawnOptions& options) {
  TANIST_ASSERT(!command.argv.empty());
  const auto launch = std::make_shared<Launch>(command, options);
  run_in_background([launch] {
    launch->run();
    // A program that asks to die with its parent dies with this thread.
    siginfo_t unused{};
    if (launch->pid > 0) TEMP_FAILURE_RETRY(::waitid(P_PID, launch->pid, &unused, WEXITED | WNOWAIT));
  });
  return child_of(launch);
}

void reap_later(pid_t pid) {
  if (::waitpid(pid, nullptr, WNOHANG) != 0) return;
  run_in_background([pid] { TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0)); });
}

UniqueFd open_pidfd(pid_t pid) { return UniqueFd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))); }

bool has_exited(const UniqueFd& pidfd) {
  pollfd request{.fd = pidfd.get(), .events = POLLIN};
  return ::poll(&request, 1, 0) == 1;
}

bool send_signal(const UniqueFd& pidfd, int signal) {
  return ::syscall(SYS_pidfd_send_signal, pidfd.get(), signal, nullptr, 0) == 0;
}

bool group_is_running(pid_t group) {
  if (::kill(-group, 0) == 0) return !running_processes(::getpgid, group).empty();
  // Members that we may not signal may also be hidden from us in /proc.
  return errno != ESRCH;
}

std::vector<pid_t> running_groups_in_session(pid_t session) {
  std::vector<pid_t> groups;
  for (const pid_t pid : running_processes(::getsid, session)) {
    const pid_t group = ::getpgid(pid);
    if (group > 0 && std::ranges::find(groups, group) == groups.end()) groups.push_back(group);
  }
  return groups;
}

}  // namespace tanist
