#include "controller/guard/process/saved_settings.h"

#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controller/guard/process/encoding.h"
#include "support/log.h"
#include "support/replace_file.h"
#include "support/spawn.h"

namespace tanist::controller {
namespace {

// After an upgrade, the new program reads what the old one stored. So a new form needs a new version, and a
// reader for this one.
constexpr std::string_view kSavedSettingsHeader = "tanist guard settings 3\n";
constexpr const char* kSavedSettingsName = "/guard.settings";
constexpr off_t kLargestSavedSettings = 16 << 20;

void save_in(const std::string& directory, const std::string& bytes) {
  const std::string path = directory + kSavedSettingsName;
  ::unlink(
      (path + ".new").c_str());  // A draft that was left here may be open to others, and these hold secrets.
  try {
    replace_file(path, bytes, {.durable = false});
  } catch (const std::system_error& error) {
    log::error("Cannot update {}: {}.", path, error.code().message());
    ::unlink(path.c_str());  // The config file is a better guide than older settings.
  }
}

}  // namespace

void save_guard_settings(const GuardSettings& settings) {
  const std::string bytes = std::string(kSavedSettingsHeader) + encode_stored(settings);
  save_in(settings.state_dir, bytes);
  const char* from_systemd = std::getenv("STATE_DIRECTORY");
  if (from_systemd == nullptr || from_systemd[0] != '/') return;
  const std::string_view list = from_systemd;
  const std::string first(list.substr(0, list.find(':')));
  if (first != settings.state_dir) save_in(first, bytes);
}

std::optional<GuardSettings> load_guard_settings(const std::string& directory) {
  const UniqueFd file(::open((directory + kSavedSettingsName).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat about{};
  if (!file || ::fstat(file.get(), &about) != 0 || about.st_uid != ::geteuid() ||
      about.st_size > kLargestSavedSettings) {
    return std::nullopt;
  }
  std::string bytes(about.st_size, '\0');
  if (::read(file.get(), bytes.data(), bytes.size()) != about.st_size ||
      !bytes.starts_with(kSavedSettingsHeader)) {
    return std::nullopt;
  }
  return decode_stored(std::string_view(bytes).substr(kSavedSettingsHeader.size()));
}

}  // namespace tanist::controller
