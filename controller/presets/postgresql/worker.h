#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include <sys/stat.h>

#include "support/time.h"

namespace tanist::controller::postgresql {

// A thread for work that blocks. In a process that runs as root, this thread alone becomes the owner of the
// data directory, and so do the files, connections and programs that come from it.
class Worker {
 public:
  // With no directory, it stays the sidecar's user.
  explicit Worker(std::string data_dir = "");
  // Does not wait, so a job must own all that it uses.
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Jobs run one at a time, and must not throw. One that has not begun gives way to the next.
  void run(std::function<void()> job);
  void wait_until_idle(Duration longest);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

// A directory that is still to be made will belong to the owner of its parent.
struct stat nearest_existing(std::filesystem::path directory);
// Of the user that this thread runs as.
std::string home_directory();

}  // namespace tanist::controller::postgresql
