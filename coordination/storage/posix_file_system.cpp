#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "coordination/storage/file_system.h"
#include "support/background.h"

namespace tanist::storage {
namespace {

[[noreturn]] void fail(std::string_view action, const std::string& path, int error = errno) {
  throw StorageError(fmt::format("cannot {} {}: {}", action, path, std::generic_category().message(error)));
}

template <typename Call>
auto until_uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

class PosixFile final : public File {
 public:
  // Sessions' passwords are among what is stored, so only the owner may read.
  PosixFile(std::string path, int flags)
      : path_(std::move(path)), fd_(::open(path_.c_str(), flags | O_CLOEXEC, 0600)) {
    if (fd_ < 0) fail("open", path_);
  }
  ~PosixFile() override { ::close(fd_); }
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;

  std::uint64_t size() override {
    struct stat status{};
    if (::fstat(fd_, &status) != 0) fail("examine", path_);
    return status.st_size;
  }

  std::string read(std::uint64_t offset, std::size_t size) override {
    std::string bytes(size, '\0');
    std::size_t done = 0;
    while (done < size) {
      const ssize_t count = until_uninterrupted(
          [&] { return ::pread(fd_, bytes.data() + done, size - done, static_cast<off_t>(offset + done)); });
      if (count < 0) fail("read", path_);
      if (count == 0) break;
      done += count;
    }
    bytes.resize(done);
    return bytes;
  }

  void write(std::uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = until_uninterrupted(
          [&] { return ::pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
      if (count < 0) fail("write", path_);
      bytes.remove_prefix(count);
      offset += count;
    }
  }

  void allocate(std::uint64_t size) override {
    int error = EINTR;
    while (error == EINTR) error = ::posix_fallocate(fd_, 0, static_cast<off_t>(size));
    if (error != 0) fail("reserve space for", path_, error);
  }

  void sync() override {
    if (::fdatasync(fd_) != 0) fail("sync", path_);
  }

  // It reports a failed write in place of the next sync, which would no longer.
  void start_writing_back() override {
    if (::sync_file_range(fd_, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) != 0 &&
        errno != ENOSYS)
      fail("write", path_);
  }

  void sync_with_metadata() {
    if (::fsync(fd_) != 0) fail("sync", path_);
  }

  bool try_lock() {
    if (::flock(fd_, LOCK_EX | LOCK_NB) == 0) return true;
    if (errno != EWOULDBLOCK) fail("lock", path_);
    return false;
  }

 private:
  std::string path_;
  int fd_;
};

class PosixFileSystem final : public FileSystem {
 public:
  void make_directory(const std::string& path) override {
    std::error_code ignored;
    if (std::filesystem::is_directory(path, ignored)) return;
    std::filesystem::path directory(path);
    if (!directory.has_filename()) directory = directory.parent_path();
    const std::string parent = directory.has_parent_path() ? directory.parent_path().string() : ".";
    make_directory(parent);
    if (::mkdir(path.c_str(), 0777) != 0) {
      const int error = errno;
      if (!std::filesystem::is_directory(path, ignored)) fail("create the directory", path, error);
    }
    sync_directory(parent);
  }

  std::vector<std::string> list(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename().string());
    }
    if (error && error != std::errc::no_such_file_or_directory) fail("list", directory, error.value());
    std::ranges::sort(names);
    return names;
  }

  void sync_directory(const std::string& path) override {
    PosixFile(path, O_RDONLY | O_DIRECTORY).sync_with_metadata();
  }

  // On the directory itself, so that no clean-up of a lock file can let a second process in.
  std::unique_ptr<File> lock(const std::string& directory) override {
    auto file = std::make_unique<PosixFile>(directory, O_RDONLY | O_DIRECTORY);
    if (!file->try_lock()) return nullptr;
    return file;
  }

  std::unique_ptr<File> create(const std::string& path) override {
    return std::make_unique<PosixFile>(path, O_RDWR | O_CREAT | O_TRUNC);
  }

  std::unique_ptr<File> open(const std::string& path) override {
    return std::make_unique<PosixFile>(path, O_RDWR);
  }

  void rename(const std::string& from, const std::string& to) override {
    if (::rename(from.c_str(), to.c_str()) != 0) fail("rename", from);
  }

  // Freeing a large file takes long, and falls to whoever closes it last: here a thread that no write waits
  // for.
  void remove(const std::string& path) override {
    auto file = std::make_unique<PosixFile>(path, O_PATH | O_NOFOLLOW);
    if (::unlink(path.c_str()) != 0) fail("remove", path);
    try {
      run_in_background([held = std::move(file)] {});
    } catch (const std::system_error&) {
      return;  // With no thread to be had, this one has closed it.
    }
  }
};

}  // namespace

FileSystem& posix_file_system() {
  static PosixFileSystem instance;
  return instance;
}

}  // namespace tanist::storage
