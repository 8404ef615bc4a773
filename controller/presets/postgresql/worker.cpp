#include "controller/presets/postgresql/worker.h"

#include <array>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/background.h"

namespace tanist::controller::postgresql {
namespace {

constexpr int kMostGroups = 1024;

struct Account {
  explicit Account(uid_t user) { ::getpwuid_r(user, &entry, text.data(), text.size(), &found); }

  std::array<char, 16384> text{};
  passwd entry{};
  passwd* found = nullptr;
};

void become_owner_of(const std::string& directory) {
  const struct stat about = nearest_existing(directory);
  if (about.st_uid == 0) return;
  const Account account(about.st_uid);
  const gid_t group = account.found != nullptr ? account.entry.pw_gid : about.st_gid;
  std::vector<gid_t> groups(kMostGroups, group);
  int count = kMostGroups;
  if (account.found == nullptr || ::getgrouplist(account.entry.pw_name, group, groups.data(), &count) < 0) {
    count = 1;
  }
  // The C library's wrappers would change every thread. Only a thread that is still root may run on
  // after a failure, and that one starts no program.
  if (::syscall(SYS_setgroups, count, groups.data()) != 0) return;
  if (::syscall(SYS_setresgid, group, group, group) != 0) return;
  ::syscall(SYS_setresuid, about.st_uid, about.st_uid, about.st_uid);
}

}  // namespace

struct Worker::Queue {
  void serve(const std::string& data_dir) {
    std::unique_lock lock(mutex);
    for (;;) {
      changed.wait(lock, [this] { return next || closed; });
      if (closed) return;
      std::function<void()> job = std::exchange(next, nullptr);
      busy = true;
      lock.unlock();
      if (::geteuid() == 0 && !data_dir.empty()) become_owner_of(data_dir);
      std::exchange(job, nullptr)();
      lock.lock();
      busy = false;
      changed.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> next;
  bool busy = false;
  bool closed = false;
};

Worker::Worker(std::string data_dir) : queue_(std::make_shared<Queue>()) {
  run_in_background([queue = queue_, data_dir = std::move(data_dir)] { queue->serve(data_dir); });
}

Worker::~Worker() {
  const std::scoped_lock lock(queue_->mutex);
  queue_->closed = true;
  queue_->changed.notify_all();
}

void Worker::run(std::function<void()> job) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->next = std::move(job);
  queue_->changed.notify_all();
}

void Worker::wait_until_idle(Duration longest) {
  std::unique_lock lock(queue_->mutex);
  queue_->changed.wait_for(lock, longest, [this] { return !queue_->busy && !queue_->next; });
}

struct stat nearest_existing(std::filesystem::path directory) {
  struct stat about{};
  while (::stat(directory.c_str(), &about) != 0 && directory.has_relative_path()) {
    directory = directory.parent_path();
  }
  return about;
}

std::string home_directory() {
  const Account account(::geteuid());
  return account.found != nullptr ? account.entry.pw_dir : "/";
}

}  // namespace tanist::controller::postgresql
