#include "controller/presets/postgresql/own_files.h"

#include <vector>

#include <unistd.h>

namespace tanist::controller::postgresql {
namespace {

constexpr std::uintmax_t kLargestOwnFile = 1 << 20;

// Every file and link outside PostgreSQL's own folders, by path within the data directory.
std::vector<std::string> entries_of_the_host(const DataDirectory& data) {
  std::vector<std::string> names;
  for (std::filesystem::recursive_directory_iterator
           entry(data.path, std::filesystem::directory_options::skip_permission_denied),
       end;
       entry != end; ++entry) {
    const std::string name = entry->path().lexically_relative(data.path);
    if (entry.depth() == 0 && entry->is_directory() &&
        (name == "base" || name == "global" || name.starts_with("pg_"))) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || entry->is_regular_file()) {
      names.push_back(name);
    }
  }
  return names;
}

bool is_worth_keeping(const std::string& name) {
  const bool log = name.ends_with(".log") || name.ends_with(".csv") || name.ends_with(".json");
  return !log && !name.starts_with("backup_") && !name.starts_with("tablespace_map");
}

}  // namespace

OwnFiles::OwnFiles(const DataDirectory& data) : data_(data) {
  for (const std::string& name : entries_of_the_host(data)) {
    const std::filesystem::path file = data.path / name;
    if (is_symlink(file)) {
      links_[name] = read_symlink(file);
    } else if (is_worth_keeping(name) && file_size(file) <= kLargestOwnFile) {
      texts_[name] = data.read(name).value_or("");
    }
  }
}

void OwnFiles::clear_the_way() const {
  for (const auto& [name, text] : texts_) {
    if (::access((data_.path / name).c_str(), W_OK) != 0) data_.write(name, text);
  }
  for (const auto& [name, target] : links_) data_.remove(name);
}

void OwnFiles::put_back() const {
  for (const auto& [name, target] : links_) {
    data_.remove(name);
    create_directories((data_.path / name).parent_path());
    create_symlink(target, data_.path / name);
  }
  for (const auto& [name, text] : texts_) {
    create_directories((data_.path / name).parent_path());
    if (data_.read(name) != text) data_.write(name, text);
  }
  // An include_dir would read these too.
  for (const std::string& name : entries_of_the_host(data_)) {
    const bool ours = texts_.contains(name) || links_.contains(name);
    if (!ours && name.ends_with(".conf") && name.find('/') != std::string::npos) data_.remove(name);
  }
}

}  // namespace tanist::controller::postgresql
