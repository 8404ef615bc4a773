#include "controller/state/state_directory.h"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include "support/log.h"
#include "support/replace_file.h"
#include "support/secrets.h"

namespace tanist::controller {
namespace {

constexpr Duration kRewriteInterval = 1s;
constexpr Duration kLongestStateWrite = 5s;
constexpr std::string_view kFilePrefix = "cluster-";
constexpr std::size_t kProbeBytes = 4096;

// How the latest write of each directory's state file stands.
class LatestWrites {
 public:
  void begin(const std::string& directory) {
    const std::scoped_lock lock(mutex_);
    writes_[directory].overdue_at = Clock::now() + kLongestStateWrite;
  }

  // Returns the failure before this one.
  std::optional<std::string> end(const std::string& directory, std::optional<std::string> failure) {
    const std::scoped_lock lock(mutex_);
    return std::exchange(writes_[directory], {.failure = std::move(failure)}).failure;
  }

  std::optional<std::string> trouble(const std::string& directory) {
    const std::scoped_lock lock(mutex_);
    const Write& write = writes_[directory];
    if (Clock::now() < write.overdue_at) return write.failure;
    return fmt::format("a write in {} has taken over {}", directory, to_text(kLongestStateWrite));
  }

 private:
  struct Write {
    Instant overdue_at = kNever;
    std::optional<std::string> failure;
  };

  std::mutex mutex_;
  std::map<std::string, Write> writes_;
};

LatestWrites& latest_writes() {
  static LatestWrites writes;
  return writes;
}

void require_success(bool succeeded, const char* verb, const std::string& path) {
  if (succeeded) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), fmt::format("cannot {} {}", verb, path));
}

UniqueFd open_path(const std::string& path, int flags) {
  UniqueFd descriptor(::open(path.c_str(), flags | O_CLOEXEC, 0644));
  require_success(static_cast<bool>(descriptor), "open", path);
  return descriptor;
}

UniqueFd write_anew(const std::string& path, std::string_view text) {
  UniqueFd file = open_path(path, O_WRONLY | O_CREAT | O_TRUNC);
  errno = ENOSPC;  // What a short write means.
  require_success(::write(file.get(), text.data(), text.size()) == std::ssize(text), "write", path);
  return file;
}

std::optional<StateFile> read_state(const std::string& path) {
  const std::ifstream stream(path);
  require_success(stream.is_open(), "read", path);
  std::ostringstream text;
  text << stream.rdbuf();
  return decode<StateFile>(text.str());
}

// Under a new name, standbys would elect an active of their own beside the one that they have.
void refuse_another_cluster(const std::string& directory) {
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(directory)) {
    const std::string stem = path.stem();
    if (!stem.starts_with(kFilePrefix) || path.extension() != ".json") continue;
    if (const std::optional<StateFile> state = read_state(path); !state || !state->persisted) continue;
    throw std::runtime_error(fmt::format(
        "this node belongs to cluster {0}, and the config names another; correct `cluster`, or stop "
        "the sidecars of {0} on every host and then delete {1}",
        stem.substr(kFilePrefix.size()), path.string()));
  }
}

}  // namespace

StateDirectory::StateDirectory(const std::string& directory, const std::string& cluster)
    : directory_(directory), file_(fmt::format("{}/{}{}.json", directory, kFilePrefix, cluster)) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (error) throw std::system_error(error, "cannot create the state directory " + directory);
  lock_ = open_path(directory + "/sidecar.lock", O_RDWR | O_CREAT);
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    require_success(errno == EWOULDBLOCK, "lock", directory);
    throw std::runtime_error(
        fmt::format("another sidecar is running with the state directory {}", directory));
  }
  load();
  writer_ = std::thread([this] { keep_saving(); });
}

StateDirectory::~StateDirectory() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_one();
  writer_.join();
}

void StateDirectory::load() {
  const bool fresh = !std::filesystem::exists(file_);
  if (!fresh) {
    const std::optional<StateFile> state = read_state(file_);
    if (!state || state->installation_id.empty()) {
      throw std::runtime_error(fmt::format(
          "{} is damaged or of a later format; move it away, and this node learns the epoch from the others",
          file_));
    }
    state_ = *state;
  }
  if (!state_.persisted) refuse_another_cluster(directory_);
  if (!fresh) return;
  state_.installation_id = to_hex(random_bytes(8));
  save(state_);
}

void StateDirectory::remember(const PersistedState& memory) {
  const std::scoped_lock lock(mutex_);
  unwritten_ = memory;
  changed_.notify_one();
}

void StateDirectory::keep_saving() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return unwritten_ || closing_; });
    const std::optional<PersistedState> memory = std::exchange(unwritten_, std::nullopt);
    if (!memory) return;
    const bool last_chance = closing_;
    lock.unlock();
    const bool saved = try_to_save(*memory);
    lock.lock();
    if (saved || last_chance || unwritten_) continue;
    unwritten_ = memory;
    changed_.wait_for(lock, kRewriteInterval, [this] { return closing_; });
  }
}

bool StateDirectory::try_to_save(const PersistedState& memory) const {
  StateFile state = state_;
  state.persisted = memory;
  latest_writes().begin(directory_);
  try {
    save(state);
  } catch (const std::system_error& error) {
    if (latest_writes().end(directory_, error.what()) != error.what())
      log::error("For now the epoch is kept only by the ensemble and the other nodes: {}.", error.what());
    return false;
  }
  if (latest_writes().end(directory_, std::nullopt)) log::info("{} is up to date again.", file_);
  return true;
}

void StateDirectory::save(const StateFile& state) const {
  replace_file(file_, encode(state) + "\n", {.mode = 0644});
}

std::optional<std::string> state_directory_trouble(const std::string& directory) {
  std::optional<std::string> trouble = latest_writes().trouble(directory);
  if (trouble) return trouble;
  const std::string probe = directory + "/.probe";
  try {
    write_anew(probe, std::string(kProbeBytes, '\n'));
  } catch (const std::system_error& error) {
    trouble = error.what();
  }
  ::unlink(probe.c_str());
  return trouble;
}

}  // namespace tanist::controller
