#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "controller/presets/postgresql/source.h"

// The parts of a database that lie outside its data directory: tablespaces, and a separate WAL directory.
namespace tanist::controller::postgresql {

// pg_basebackup needs empty directories, and any of ours may be a mount point. So it fills a folder of this
// name in each.
inline constexpr const char* kUnfinishedClone = "tanist.clone";

// Where a new clone goes. Each part stays where this node had it, or else goes where the source has it.
struct Layout {
  struct Tablespace {
    std::string oid;
    std::filesystem::path theirs;
    std::filesystem::path ours;
  };

  std::filesystem::path wal_dir;  // Empty for inside the data directory.
  std::vector<Tablespace> tablespaces;
};

// Throws unless every place can be written, and holds nothing but this node's own data.
Layout plan_layout(const LocalDatabase& db, Source& source, const std::string& sources_wal_dir,
                   const Deadline& deadline);
// The same places, for a copy from another server, which may keep its tablespaces elsewhere.
Layout for_copy_of(Connection& server, Layout layout, const Deadline& deadline);
// The names in a data directory, less those that an empty one may have.
std::vector<std::string> contents_of(const DataDirectory& data);
// Deletes a data directory's contents, with its parts elsewhere. It keeps a note of where those were.
void erase_data(const DataDirectory& data);
// Leaves it with no such note.
void forget_layout(const DataDirectory& data);
void remember_layout(const DataDirectory& data, const Layout& layout);
// Moves a finished copy out of those folders. The directory has its pg_control only when that is done.
void install_clone(const DataDirectory& data, const Layout& layout);

}  // namespace tanist::controller::postgresql
