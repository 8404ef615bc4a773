#include "controller/guard/process/guard_files.h"

#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/guard/process/saved_settings.h"
#include "controller/services/local_server.h"
#include "support/background.h"
#include "support/log.h"
#include "support/replace_file.h"
#include "support/spawn.h"

namespace tanist::controller {
namespace {

constexpr Duration kLastWriteTimeout = 2s;
constexpr int kMarkerVersion = 1;
constexpr int kKillVersion = 1;

void complain_of(const std::filesystem::path& path) {
  log::error("Cannot update {}: {}.", path.string(), std::generic_category().message(errno));
}

// A guard with no lock is better than no guard, so a failure here is only logged.
UniqueFd take_guard_lock(const std::filesystem::path& path) {
  std::error_code shown_by_open;
  std::filesystem::create_directories(path.parent_path(), shown_by_open);
  UniqueFd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno == EWOULDBLOCK) {
    log::info("Waiting for the guard that holds {} to finish.", path.string());
    if (TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)) == 0) return lock;
  }
  log::error("Cannot lock {}: {}.", path.string(), std::generic_category().message(errno));
  return lock;
}

// The file's being there is what counts: one that was cut short still means armed.
std::optional<GuardMarker> read_marker(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) return std::nullopt;
  int version = 0;
  std::int64_t epoch = 0;
  std::uint32_t grace_ms = 0;
  std::string process;
  std::ifstream file(path);
  std::string grant;
  std::string boot;
  std::getline(file, grant);
  std::getline(file, boot);
  std::istringstream(grant) >> version >> epoch >> grace_ms >> process;
  if (version != kMarkerVersion) return GuardMarker{};
  // The service that was promoted ended with that boot, and the one now starting must not be killed for it.
  if (file.good() && !boot.empty() && boot != boot_id()) {
    std::filesystem::remove(path, error);
    return std::nullopt;
  }
  return GuardMarker{Epoch{epoch}, std::chrono::milliseconds(grace_ms), process};
}

void write_marker(const std::filesystem::path& path, const std::optional<GuardMarker>& armed_for) {
  if (!armed_for) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) complain_of(path);
    return;
  }
  const std::string text =
      fmt::format("{} {} {} {}\n{}\n", kMarkerVersion, static_cast<std::int64_t>(armed_for->epoch),
                  to_millis(armed_for->grace), armed_for->process, boot_id());
  try {
    replace_file(path, text, {.mode = 0644, .durable = false});
  } catch (const std::system_error& error) {
    log::error("Cannot update {}: {}.", path.string(), error.code().message());
    ::mknod(path.c_str(), 0600, 0);  // A full disk may still take an empty marker, which also means armed.
  }
}

// One to a line. A line that cannot be read is passed over.
std::vector<Killed> read_kills(const std::filesystem::path& path) {
  std::vector<Killed> kills;
  std::ifstream file(path);
  for (std::string line; kills.size() < kMaxUntoldKills && std::getline(file, line);) {
    std::istringstream words(line);
    int version = 0;
    std::int64_t epoch = 0;
    bool for_successor = false;
    if (!(words >> version >> epoch >> for_successor) || version != kKillVersion) continue;
    kills.push_back(
        {Epoch{epoch}, for_successor ? KillWarrant::successor_waiting : KillWarrant::lease_lapsing});
    std::getline(words >> std::ws, kills.back().cause);
  }
  return kills;
}

void append_kill(const std::filesystem::path& path, const Killed& killed) {
  std::ofstream file(path, std::ios::app);
  file << kKillVersion << ' ' << static_cast<std::int64_t>(killed.epoch) << ' '
       << (killed.warrant == KillWarrant::successor_waiting) << ' ' << log::one_line(killed.cause) << '\n';
  if (!file.flush()) complain_of(path);
}

}  // namespace

struct GuardFiles::Worker {
  // What has yet to be written.
  struct Changes {
    [[nodiscard]] bool any() const { return settings || marker_changed || forget_kills || !kills.empty(); }

    std::optional<GuardSettings> settings;
    bool marker_changed = false;
    std::optional<GuardMarker> marker;
    bool forget_kills = false;
    std::vector<Killed> kills;
  };

  void run(const std::filesystem::path& directory, const OnLocked& on_locked) {
    const UniqueFd file_lock = take_guard_lock(directory / "guard.lock");
    const std::filesystem::path marker = directory / "guard.armed";
    const std::filesystem::path kills = directory / "guard.killed";
    const std::optional<GuardMarker> left_armed = read_marker(marker);
    const std::vector<Killed> untold = read_kills(kills);
    std::unique_lock lock(mutex);
    if (!closing) on_locked(left_armed, untold);
    while (true) {
      changed.wait(lock, [this] { return closing || pending.any(); });
      if (!pending.any()) return;
      const Changes next = std::exchange(pending, {});
      writing = true;
      lock.unlock();
      if (next.settings) save_guard_settings(*next.settings);
      if (next.forget_kills && ::unlink(kills.c_str()) != 0 && errno != ENOENT) complain_of(kills);
      for (const Killed& killed : next.kills) append_kill(kills, killed);
      if (next.marker_changed) write_marker(marker, next.marker);
      lock.lock();
      writing = false;
      changed.notify_all();
    }
  }

  void change(const std::function<void(Changes&)>& edit) {
    const std::lock_guard lock(mutex);
    edit(pending);
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  Changes pending;
  bool writing = false;
  bool closing = false;
};

GuardFiles::GuardFiles(const std::string& state_dir, OnLocked on_locked)
    : worker_(std::make_shared<Worker>()) {
  run_in_background(
      [worker = worker_, state_dir, locked = std::move(on_locked)] { worker->run(state_dir, locked); });
}

GuardFiles::~GuardFiles() {
  std::unique_lock lock(worker_->mutex);
  worker_->closing = true;
  worker_->changed.notify_all();
  worker_->changed.wait_for(lock, kLastWriteTimeout,
                            [this] { return !worker_->pending.any() && !worker_->writing; });
}

void GuardFiles::save(GuardSettings settings) {
  worker_->change([&](Worker::Changes& pending) { pending.settings = std::move(settings); });
}

void GuardFiles::set_marker(std::optional<GuardMarker> armed_for) {
  worker_->change([&](Worker::Changes& pending) {
    pending.marker_changed = true;
    pending.marker = std::move(armed_for);
  });
}

void GuardFiles::keep_kill(Killed killed) {
  worker_->change([&](Worker::Changes& pending) { pending.kills.push_back(std::move(killed)); });
}

void GuardFiles::forget_kills() {
  worker_->change([](Worker::Changes& pending) { pending.forget_kills = true; });
}

}  // namespace tanist::controller
