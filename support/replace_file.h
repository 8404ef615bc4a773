#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <sys/types.h>

namespace tanist {

struct ReplaceOptions {
  mode_t mode = 0600;
  bool durable = true;  // It returns only once the new content would survive a loss of power.
  std::string draft;    // In the same directory. By default, the file's name and ".new".
  // Called on the draft while it is still empty. False, with errno set, gives up.
  std::function<bool(int descriptor)> prepare;
};

// Writes a draft and renames it over the file, so that a reader or a crash meets the old content or the new,
// and never a mix. Throws std::system_error, and may then leave the draft behind.
void replace_file(const std::string& path, std::string_view bytes, const ReplaceOptions& options = {});

}  // namespace tanist
