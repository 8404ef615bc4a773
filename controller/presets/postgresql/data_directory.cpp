#include "controller/presets/postgresql/data_directory.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <system_error>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/presets/postgresql/deadline.h"
#include "support/replace_file.h"
#include "support/spawn.h"

namespace tanist::controller::postgresql {
namespace {

constexpr const char* kAutoConf = "postgresql.auto.conf";

void require_of(const std::filesystem::path& file, const char* verb, bool succeeded) {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw Failure(fmt::format("{} cannot be {}: {}", file.native(), verb, cause));
}

std::string name_set_by(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  return absl::AsciiStrToLower(line.substr(0, line.find_first_of(" \t=")));
}

}  // namespace

bool DataDirectory::has(std::string_view name) const {
  const std::filesystem::path file = path / name;
  if (::access(file.c_str(), F_OK) == 0) return true;
  require_of(file, "read", errno == ENOENT);
  return false;
}

std::optional<std::string> DataDirectory::read(std::string_view name) const {
  const std::filesystem::path file = path / name;
  const UniqueFd input(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  require_of(file, "read", input || errno == ENOENT);
  if (!input) return std::nullopt;
  std::string text;
  std::array<char, 8192> chunk;
  while (const ssize_t size = ::read(input.get(), chunk.data(), chunk.size())) {
    require_of(file, "read", size > 0);
    text.append(chunk.data(), size);
  }
  return text;
}

void DataDirectory::write(std::string_view name, std::string_view text, Sync sync) const {
  const std::filesystem::path file = path / name;
  const std::filesystem::path draft = file.parent_path() / fmt::format("pgsql_tmp.tanist{}", ::gettid());
  // PostgreSQL lets the group read its files only if it may enter the directory.
  const bool shared =
      (status(path).permissions() & std::filesystem::perms::group_exec) != std::filesystem::perms::none;
  const mode_t mode = shared && file.extension() == ".conf" ? 0640 : 0600;
  try {
    replace_file(file, text, {.mode = mode, .durable = sync == Sync::yes, .draft = draft});
  } catch (const std::system_error& error) {
    throw Failure(fmt::format("{} cannot be written: {}", file.native(), error.code().message()));
  }
}

void DataDirectory::touch(std::string_view name) const {
  const std::filesystem::path file = path / name;
  require_of(file, "written", ::mknod(file.c_str(), 0600, 0) == 0 || errno == EEXIST);
}

std::vector<std::string> DataDirectory::list(std::string_view folder) const {
  std::vector<std::string> names;
  if (!has(folder)) return names;
  for (const auto& entry : std::filesystem::directory_iterator(path / folder))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

int DataDirectory::major_version() const {
  int version = 0;
  return absl::SimpleAtoi(read("PG_VERSION").value_or(""), &version) ? version : 0;
}

void DataDirectory::remove(std::string_view name) const { std::filesystem::remove_all(path / name); }

void DataDirectory::sync() const {
  const UniqueFd directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require_of(path, "synced", directory && ::fsync(directory.get()) == 0);
}

Control DataDirectory::control() const {
  // The server rewrites the file in place, so one read may be torn.
  for (std::optional<Control> earlier;;) {
    const std::string bytes = read(kControlFile).value_or("");
    Control control{};
    if (bytes.size() < sizeof control) throw Failure(path.native() + " has no global/pg_control");
    std::memcpy(&control, bytes.data(), sizeof control);
    if (earlier == control) return control;
    earlier = control;
  }
}

std::string DataDirectory::setting(const std::string& name) const {
  std::string value;
  for (const absl::string_view line : absl::StrSplit(read(kAutoConf).value_or(""), '\n')) {
    const std::size_t open = line.find('\'');
    if (name_set_by(line) != name || open == line.rfind('\'')) continue;
    value = std::string(line.substr(open + 1, line.rfind('\'') - open - 1));
  }
  return absl::StrReplaceAll(value, {{"''", "'"}, {"\\\\", "\\"}});
}

bool DataDirectory::configure(const Parameters& settings) const {
  std::map<std::string, std::string> missing;
  for (const auto& [name, value] : settings) {
    if (!value) continue;
    missing[name] = fmt::format("{} = '{}'\n", name,
                                absl::StrReplaceAll(*value, {{"'", "''"}, {"\\", "\\\\"}, {"\n", "\\n"}}));
  }
  const std::string before = read(kAutoConf).value_or("");
  std::string after;
  for (const absl::string_view line : absl::StrSplit(before, '\n', absl::SkipEmpty())) {
    const std::string name = name_set_by(line);
    after += settings.contains(name) ? std::exchange(missing[name], "") : std::string(line) + '\n';
  }
  for (const auto& [name, line] : missing) after += line;
  if (after != before) write(kAutoConf, after);
  return after != before;
}

}  // namespace tanist::controller::postgresql
