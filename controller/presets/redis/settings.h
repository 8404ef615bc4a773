#pragma once

#include <string>
#include <string_view>

#include "config/preset.h"
#include "support/endpoint.h"

namespace tanist::controller::redis {

struct Settings {
  static constexpr std::string_view kKind = "redis";

  static config::Capabilities capabilities() {
    return {.acts_remotely = true, .holds_writes = true, .relieves = true, .saves_data = true};
  }

  void take_logins(const Settings& fresh) {
    user = fresh.user;
    password = fresh.password;
  }

  Endpoint address;
  std::string unix_socket;  // When set, it is used in place of address.
  std::string user;
  std::string password;
};

}  // namespace tanist::controller::redis
