#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "controller/presets/postgresql/data_directory.h"

namespace tanist::controller::postgresql {

// What belongs to the host in a data directory: configuration, certificates, and links to them.
// pg_rewind would bring the source's.
class OwnFiles {
 public:
  explicit OwnFiles(const DataDirectory& data);

  // Takes away what would make pg_rewind fail halfway: links, and files that it may not write.
  void clear_the_way() const;
  void put_back() const;

 private:
  const DataDirectory& data_;
  std::map<std::string, std::string> texts_;  // By path within the directory, as are the links.
  std::map<std::string, std::filesystem::path> links_;
};

}  // namespace tanist::controller::postgresql
