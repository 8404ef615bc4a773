#pragma once

#include <string>
#include <string_view>

#include "controller/fencing/fencer.h"

namespace tanist::controller {

// What is empty is left to the ssh client.
struct SshFencer {
  static constexpr std::string_view kKind = "ssh";
  [[nodiscard]] bool needs_victim() const { return host.empty(); }

  std::string script;
  std::string host;  // Empty stands for the host of the victim's service.
  std::uint16_t port = 22;
  std::string user;
  std::string identity_file;
  std::string known_hosts_file;
};

FencerDescriptor ssh_fencer_descriptor();

}  // namespace tanist::controller
