#include "support/replace_file.h"

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "support/spawn.h"

namespace tanist {

void replace_file(const std::string& path, std::string_view bytes, const ReplaceOptions& options) {
  const auto require = [](bool succeeded, const char* verb, const std::string& name) {
    const int cause = errno;
    if (!succeeded)
      throw std::system_error(cause, std::generic_category(), fmt::format("cannot {} {}", verb, name));
  };
  const std::string draft = options.draft.empty() ? path + ".new" : options.draft;
  const UniqueFd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, options.mode));
  require(file && (!options.prepare || options.prepare(file.get())), "open", draft);
  errno = ENOSPC;  // What a short write means.
  require(::write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "write", draft);
  require(!options.durable || ::fsync(file.get()) == 0, "sync", draft);
  require(::rename(draft.c_str(), path.c_str()) == 0, "replace", path);
  if (!options.durable) return;
  const std::string directory = std::filesystem::absolute(path).parent_path();
  const UniqueFd parent(::open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require(parent && ::fsync(parent.get()) == 0, "sync", directory);
}

}  // namespace tanist
