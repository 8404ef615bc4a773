#include "controller/presets/postgresql/layout.h"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

namespace tanist::controller::postgresql {
namespace {

namespace fs = std::filesystem;

// Holds copies of the links to the parts, named pg_wal or by OID, while there is no data.
constexpr const char* kKeptLinks = "tanist.layout";
constexpr const char* kWalLink = "pg_wal";

using Links = std::map<std::string, fs::path>;

Links links_of(const DataDirectory& data) {
  Links links;
  const auto add = [&](const fs::path& link) {
    if (fs::is_symlink(link))
      links.emplace(link.filename(), weakly_canonical(link.parent_path() / fs::read_symlink(link)));
  };
  for (const char* folder : {kKeptLinks, "pg_tblspc"}) {
    for (const std::string& name : data.list(folder)) add(data.path / folder / name);
  }
  add(data.path / kWalLink);
  return links;
}

void keep_links(const DataDirectory& data, const Links& links) {
  for (const auto& [name, target] : links) {
    fs::create_directory(data.path / kKeptLinks);
    if (!fs::is_symlink(data.path / kKeptLinks / name))
      fs::create_directory_symlink(target, data.path / kKeptLinks / name);
  }
}

std::vector<std::string> entries_of(const fs::path& directory) {
  std::vector<std::string> names = DataDirectory(directory).list(".");
  std::erase_if(names,
                [](const std::string& name) { return name == "lost+found" || name == kUnfinishedClone; });
  return names;
}

// Servers of other major versions may share a tablespace's directory, each in a folder of its own.
std::string version_prefix(const std::string& major) { return fmt::format("PG_{}_", major); }

bool can_fill(const fs::path& directory) {
  std::error_code refused;
  fs::create_directories(directory, refused);
  return ::access(directory.c_str(), W_OK | X_OK) == 0;
}

void move_up(const fs::path& directory, const std::string& last = "") {
  const fs::path folder = directory / kUnfinishedClone;
  for (const std::string& name : entries_of(folder)) {
    if (name != last) fs::rename(folder / name, directory / name);
  }
  DataDirectory(directory).sync();
  if (!last.empty()) fs::rename(folder / last, directory / last);
  fs::remove(folder);
  DataDirectory(directory).sync();
}

void relink(const fs::path& link, const fs::path& target) {
  fs::remove(link);
  fs::create_directory_symlink(target, link);
  DataDirectory(link.parent_path()).sync();
}

}  // namespace

Layout plan_layout(const LocalDatabase& db, Source& source, const std::string& sources_wal_dir,
                   const Deadline& deadline) {
  const Links own = links_of(db.data);
  // With no data and no clone begun, a link is one that the user has made for the clone.
  const bool ours_to_erase = db.has_data() || db.journal.stage() == Journal::Stage::cloning;
  const auto require = [&](const fs::path& place, const char* part, bool erasable,
                           const std::string& prefix) {
    if (!can_fill(place))
      throw Failure(fmt::format("{}, which {} needs, cannot be written", place.native(), part));
    for (const std::string& name : erasable ? std::vector<std::string>() : entries_of(place)) {
      if (name.starts_with(prefix))
        throw Failure(fmt::format("{}, which {} needs, holds {}; empty it if that is not in use",
                                  place.native(), part, name));
    }
  };
  Layout layout;
  if (own.contains(kWalLink)) {
    layout.wal_dir = own.at(kWalLink);
    require(layout.wal_dir, "the WAL", ours_to_erase, "");
  } else if (fs::path(sources_wal_dir).is_absolute() && can_fill(sources_wal_dir) &&
             entries_of(sources_wal_dir).empty()) {
    layout.wal_dir = sources_wal_dir;
  }
  for (const Row& row : source.connection.query(deadline, R"(
    SELECT oid, pg_tablespace_location(oid), current_setting('server_version_num')::int / 10000
    FROM pg_tablespace WHERE starts_with(pg_tablespace_location(oid), '/'))")) {
    const bool known = own.contains(row.at(0));
    layout.tablespaces.push_back({row.at(0), row.at(1), known ? own.at(row.at(0)) : fs::path(row.at(1))});
    const fs::path& place = layout.tablespaces.back().ours;
    const bool linked = std::ranges::count(own, weakly_canonical(place), &Links::value_type::second) > 0;
    require(place, "a tablespace", linked && ours_to_erase, version_prefix(row.at(2)));
  }
  return layout;
}

Layout for_copy_of(Connection& server, Layout layout, const Deadline& deadline) {
  for (Layout::Tablespace& tablespace : layout.tablespaces)
    tablespace.theirs = server.value(deadline, "SELECT pg_tablespace_location($1)", {tablespace.oid});
  return layout;
}

std::vector<std::string> contents_of(const DataDirectory& data) {
  std::vector<std::string> names = entries_of(data.path);
  std::erase_if(names, [&](const std::string& name) {
    return name == kKeptLinks || (name == kWalLink && fs::is_symlink(data.path / name));
  });
  return names;
}

void erase_data(const DataDirectory& data) {
  const Links links = links_of(data);
  keep_links(data, links);
  // PG_VERSION goes after the parts, so a run that finds none has none of those left to delete.
  const int major = data.major_version();
  for (const auto& [name, place] : links) {
    fs::remove_all(place / kUnfinishedClone);
    for (const std::string& entry : entries_of(place)) {
      if (name == kWalLink || (major != 0 && entry.starts_with(version_prefix(std::to_string(major)))))
        fs::remove_all(place / entry);
    }
  }
  data.remove(kUnfinishedClone);
  data.remove(kWalLink);
  for (const std::string& name : contents_of(data)) data.remove(name);
}

void forget_layout(const DataDirectory& data) { data.remove(kKeptLinks); }

void remember_layout(const DataDirectory& data, const Layout& layout) {
  Links links;
  if (!layout.wal_dir.empty()) links[kWalLink] = layout.wal_dir;
  for (const Layout::Tablespace& tablespace : layout.tablespaces) links[tablespace.oid] = tablespace.ours;
  keep_links(data, links);
}

void install_clone(const DataDirectory& data, const Layout& layout) {
  const fs::path copy = data.path / kUnfinishedClone;
  fs::rename(copy / "PG_VERSION", data.path / "PG_VERSION");  // For erase_data, should this be cut short.
  if (!layout.wal_dir.empty()) {
    move_up(layout.wal_dir);
    relink(copy / kWalLink, layout.wal_dir);
  }
  for (const Layout::Tablespace& tablespace : layout.tablespaces) {
    move_up(tablespace.ours);
    relink(copy / "pg_tblspc" / tablespace.oid, tablespace.ours);
  }
  fs::remove_all(copy / kKeptLinks);
  move_up(data.path, "global");
  forget_layout(data);
}

}  // namespace tanist::controller::postgresql
