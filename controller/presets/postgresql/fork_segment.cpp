#include "controller/presets/postgresql/fork_segment.h"

#include <filesystem>

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/spawn.h"

namespace tanist::controller::postgresql {

void prepare_fork_segment(const DataDirectory& data, const Ancestry& own, const Source& source) {
  const Ancestry theirs = source.ancestry();
  const std::int64_t fork = theirs.tip().begin;
  const std::int64_t before_fork = fork % source.segment_size;
  if (theirs.leaves(own.tip()) != fork || before_fork == 0) return;
  const std::filesystem::path wal = data.path / "pg_wal";
  const std::filesystem::path segment = wal / theirs.segment_name(fork, source.segment_size);
  const UniqueFd old(
      ::open((wal / own.segment_name(fork - 1, source.segment_size)).c_str(), O_RDONLY | O_CLOEXEC));
  struct stat about{};
  if (!old || ::fstat(old.get(), &about) != 0 || ::access(segment.c_str(), F_OK) == 0) return;

  // PostgreSQL deletes files of this name when it recovers from a crash.
  const std::filesystem::path draft = wal / "xlogtemp.tanist";
  const UniqueFd file(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, about.st_mode & ACCESSPERMS));
  const bool whole = file && ::sendfile(file.get(), old.get(), nullptr, before_fork) == before_fork &&
                     ::fallocate(file.get(), 0, 0, source.segment_size) == 0 && ::fsync(file.get()) == 0;
  if (whole) {
    adopt_histories(data,
                    source.histories);  // As in streaming, no segment comes before its timeline's history.
    // A link never replaces a segment that the server has made meanwhile.
    if (::link(draft.c_str(), segment.c_str()) == 0) DataDirectory(wal).sync();
  }
  ::unlink(draft.c_str());
}

}  // namespace tanist::controller::postgresql
