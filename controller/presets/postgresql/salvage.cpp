#include "controller/presets/postgresql/salvage.h"

#include <algorithm>
#include <filesystem>
#include <future>
#include <memory>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include "controller/presets/postgresql/replication.h"
#include "controller/presets/postgresql/wal.h"
#include "controller/services/saved_data.h"
#include "support/log.h"

namespace tanist::controller::postgresql {
namespace {

constexpr std::size_t kCopyChunkBytes = 1 << 20;
constexpr std::string_view kTheCopy = "the data to be saved";

// What goes into a copy, by names relative to the data directory.
struct Inventory {
  void add(const DataDirectory& data, const std::filesystem::path& file) {
    files.push_back(file);
    bytes += static_cast<std::int64_t>(file_size(data.path / file));
  }

  std::vector<std::filesystem::path> folders;
  std::vector<std::filesystem::path> files;
  std::int64_t bytes = 0;
};

// Absent for one that is only held ready: it has a future name, and zeros or old pages in it.
std::optional<std::int64_t> end_of_segment(const std::filesystem::path& file) {
  const UniqueFd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  PageHeader header{};
  const ssize_t read = input ? ::read(input.get(), &header, sizeof header) : -1;
  if (read < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + file.native());
  if (header.magic == 0) return std::nullopt;
  const auto size = static_cast<std::int64_t>(file_size(file));
  if (header.address != start_of(file.filename(), size)) return std::nullopt;
  return header.address + size;
}

// With no active to compare it with, all of the WAL counts.
Inventory wal_beyond(const DataDirectory& data, const Ancestry* active) {
  Inventory wal;
  for (const auto& entry : std::filesystem::directory_iterator(data.path / "pg_wal")) {
    const std::string name = entry.path().filename();
    if (active == nullptr && name.ends_with(".history")) wal.add(data, "pg_wal/" + name);
    if (!is_segment_name(name)) continue;
    const Timeline timeline = ancestry_of(data, timeline_of(name)).tip();
    const std::optional<std::int64_t> end = end_of_segment(entry);
    if (end && (active == nullptr || *end > active->leaves(timeline))) wal.add(data, "pg_wal/" + name);
  }
  return wal;
}

// Of any other link than a tablespace's, only the link is ever deleted.
Inventory whole_directory(const DataDirectory& data, const Deadline& deadline) {
  Inventory all = wal_beyond(data, nullptr);
  all.folders.emplace_back("pg_wal/archive_status");
  const auto options = std::filesystem::directory_options::follow_directory_symlink;
  for (std::filesystem::recursive_directory_iterator entry(data.path, options), end; entry != end; ++entry) {
    deadline.check(kTheCopy);
    const std::filesystem::path name = entry->path().lexically_relative(data.path);
    const bool stray_link = entry->is_symlink() && name.parent_path() != "pg_tblspc";
    if (stray_link || name == "pg_wal" || name.filename() == "lost+found" || name == kPassfile ||
        name == "postmaster.pid") {
      entry.disable_recursion_pending();
    } else if (entry->is_directory()) {
      all.folders.push_back(name);
    } else if (entry->is_regular_file()) {
      all.add(data, name);
    }
  }
  return all;
}

// The work of LocalDatabase::saver, which may outlast whoever waits for it.
struct Salvage {
  [[nodiscard]] SavedData run() const {
    if (whole) {
      SavedCopy copy(state_dir, bound, "postgresql-data");
      if (whole->bytes <= copy.room()) return fill(copy, *whole);
      if (diverged.files.empty()) {
        copy.give_up(SavedData::Outcome::impossible,
                     fmt::format("it takes {} bytes, there is room for {}, and none of its WAL has diverged",
                                 whole->bytes, copy.room()));
        return copy.finish();
      }
    }
    SavedCopy copy(state_dir, bound, "postgresql-wal");
    return fill(copy, diverged);
  }

  SavedData fill(SavedCopy& copy, const Inventory& inventory) const {
    copy.expect(inventory.bytes);
    for (const std::filesystem::path& folder : inventory.folders) copy.add_folder(folder);
    std::vector<char> chunk(kCopyChunkBytes);
    for (const std::filesystem::path& name : inventory.files) {
      if (!copy.begin_file(name)) break;
      const UniqueFd input = open_as_owner(data_dir / name);
      for (ssize_t size = 1; size != 0 && copy.ok();) {
        size = input ? TEMP_FAILURE_RETRY(::read(input.get(), chunk.data(), chunk.size())) : -1;
        if (size < 0) {
          const std::string cause = std::generic_category().message(errno);
          copy.give_up(SavedData::Outcome::failed,
                       fmt::format("{} cannot be read: {}", name.native(), cause));
        } else if (deadline.cancelled()) {
          copy.give_up(SavedData::Outcome::failed, "it was cut short");
        } else {
          copy.write(std::string_view(chunk.data(), size));
        }
      }
    }
    return copy.finish();
  }

  // Root must not follow a link of the owner's making, and over NFS it may read nothing.
  [[nodiscard]] UniqueFd open_as_owner(const std::filesystem::path& file) const {
    const int our_group = ::setfsgid(group);
    const int our_user = ::setfsuid(owner);
    UniqueFd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
    ::setfsuid(our_user);
    ::setfsgid(our_group);
    return input;
  }

  std::string state_dir;
  std::int64_t bound = 0;
  std::filesystem::path data_dir;
  Inventory diverged;
  std::optional<Inventory> whole;
  Deadline deadline;
  uid_t owner = ::geteuid();
  gid_t group = ::getegid();
};

void salvage(LocalDatabase& db, const Ancestry& active, std::optional<Inventory> whole,
             const Deadline& deadline, const std::function<void()>& on_progress) {
  Salvage work{db.state_dir,     db.max_saved_bytes(),
               db.data.path,     wal_beyond(db.data, &active),
               std::move(whole), deadline};
  if (!work.whole && work.diverged.files.empty()) return;
  const auto job =
      std::make_shared<std::packaged_task<SavedData()>>([work = std::move(work)] { return work.run(); });
  std::future<SavedData> outcome = job->get_future();
  db.saver.run([job] { (*job)(); });
  const auto copied = [&] { return outcome.wait_for(0s) == std::future_status::ready; };
  while (!deadline.within(1s, copied, kTheCopy)) on_progress();

  const SavedData saved = outcome.get();
  db.set_saved(saved);
  switch (saved.outcome) {
    case SavedData::Outcome::saved:
      return log::info("What is about to be discarded is saved in {} ({} bytes).", saved.path, saved.bytes);
    case SavedData::Outcome::impossible:
      return log::warn("What is about to be discarded is not saved: {}.", saved.cause);
    case SavedData::Outcome::failed:
      throw Failure("it keeps its data until that can be saved aside: " + saved.cause);
  }
}

}  // namespace

void save_diverged_wal(LocalDatabase& db, const Ancestry& active, const Deadline& deadline) {
  salvage(db, active, std::nullopt, deadline, [] {});
}

void save_data_directory(LocalDatabase& db, const Ancestry& active, const ProgressDeadline& progress) {
  salvage(db, active, whole_directory(db.data, progress.deadline()), progress.deadline(),
          [&] { progress.tell(); });
}

}  // namespace tanist::controller::postgresql
