#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/fencing/fencer.h"

namespace tanist::controller {

struct HttpFencer {
  static constexpr std::string_view kKind = "http";
  static bool needs_victim() { return false; }

  struct Verification {
    healthcheck::HttpCheck url;
    std::string contains;
  };

  std::string method = "POST";
  healthcheck::HttpCheck url;
  config::NamedTexts headers;
  std::string body;
  std::string user;
  std::string password;
  std::string token;
  std::string ca_file;
  std::vector<int> statuses;
  std::optional<Verification> verify;
};

FencerDescriptor http_fencer_descriptor();

}  // namespace tanist::controller
