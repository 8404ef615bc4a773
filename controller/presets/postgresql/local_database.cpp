#include "controller/presets/postgresql/local_database.h"

#include <array>
#include <tuple>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/secrets.h"

namespace tanist::controller::postgresql {
namespace {

Settings without_credentials(Settings server) {
  server.user.clear();
  server.password.clear();
  server.replication_user.clear();
  server.replication_password.clear();
  return server;
}

// Root's state directory is closed to the server, so root gives it a directory of its own.
std::string directory_for_secrets(const std::string& state_dir, const std::string& data_dir) {
  if (::geteuid() != 0) return state_dir;
  constexpr std::size_t kDigestBytes = 8;
  std::string directory = "/run/tanist-postgresql-" + to_hex(sha1(data_dir).substr(0, kDigestBytes));
  const struct stat owned = nearest_existing(data_dir);
  // Whoever writes there tells of any failure.
  ::mkdir(directory.c_str(), 0700);
  std::ignore = ::lchown(directory.c_str(), owned.st_uid, owned.st_gid);
  return directory;
}

}  // namespace

Journal::Journal(const std::string& state_dir, const DataDirectory& data)
    : path_(state_dir + "/postgresql.rewind"),
      file_(::open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)),
      data_(data) {}

// Every entry has the same length, so that one write replaces it.
std::string Journal::entry(Stage stage) const {
  struct statx about{};
  ::statx(AT_FDCWD, (data_.path / (stage == Stage::cloning ? "." : "global")).c_str(), 0,
          STATX_INO | STATX_BTIME, &about);
  return fmt::format("format 1, directory {:016x}.{:016x}.{:08x}, stage {}\n", about.stx_ino,
                     about.stx_btime.tv_sec, about.stx_btime.tv_nsec, static_cast<int>(stage));
}

Journal::Stage Journal::stage() const {
  const Stage stage = noted();
  return stage == Stage::cloning && data_.has(kControlFile) ? Stage::none : stage;
}

void Journal::end_cloning() const {
  if (noted() == Stage::cloning) note(Stage::none);
}

Journal::Stage Journal::noted() const {
  std::array<char, 128> bytes{};
  const ssize_t size = ::pread(file_.get(), bytes.data(), bytes.size(), 0);
  if (size < 0) throw Failure(path_ + " cannot be read");
  for (const Stage stage : {Stage::prepared, Stage::writing, Stage::cloning}) {
    if (std::string_view(bytes.data(), size) == entry(stage)) return stage;
  }
  return Stage::none;
}

void Journal::note(Stage stage) const {
  const std::string text = entry(stage);
  if (::pwrite(file_.get(), text.data(), text.size(), 0) != std::ssize(text) || ::fsync(file_.get()) != 0) {
    throw Failure(path_ + " cannot be written");
  }
}

LocalDatabase::LocalDatabase(const ServiceSettings& service)
    : settings(without_credentials(service.preset->as<Settings>())),
      state_dir(service.state_dir),
      cluster(service.cluster),
      node(service.node),
      address(service.address),
      data(settings.data_dir),
      journal(state_dir, data),
      secrets(directory_for_secrets(state_dir, settings.data_dir)),
      logins_(settings) {
  reload(service);
}

void LocalDatabase::reload(const ServiceSettings& service) {
  const std::scoped_lock lock(mutex_);
  max_saved_bytes_ = service.max_saved_bytes;
  if (service.preset) logins_.take_logins(*service.preset);
}

Settings LocalDatabase::logins() const {
  const std::scoped_lock lock(mutex_);
  return logins_.as<Settings>();
}

std::int64_t LocalDatabase::max_saved_bytes() const {
  const std::scoped_lock lock(mutex_);
  return max_saved_bytes_;
}

std::unique_lock<std::mutex> LocalDatabase::lock_data_dir(const Deadline& deadline) {
  constexpr std::string_view kEarlierWork = "earlier work on the data directory to end";
  std::unique_lock lock(data_dir_mutex_, std::defer_lock);
  deadline.until([&] { return lock.try_lock(); }, kEarlierWork);
  deadline.check(kEarlierWork);
  return lock;
}

std::string LocalDatabase::activity() const {
  const std::scoped_lock lock(mutex_);
  return activity_;
}

void LocalDatabase::set_activity(std::string activity) {
  const std::scoped_lock lock(mutex_);
  activity_ = std::move(activity);
}

std::optional<SavedData> LocalDatabase::saved() const {
  const std::scoped_lock lock(mutex_);
  return saved_;
}

void LocalDatabase::set_saved(SavedData saved) {
  const std::scoped_lock lock(mutex_);
  saved_ = std::move(saved);
}

}  // namespace tanist::controller::postgresql
