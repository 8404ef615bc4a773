#include "cli/named_host.h"

#include <stdexcept>

#include "config/text.h"
#include "config/values.h"
#include "support/endpoint.h"

namespace tanist::cli {

NamedHost read_named_host(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  const bool named = equals != std::string::npos;
  const std::string typed = named ? argument.substr(equals + 1) : argument;
  const std::optional<std::string> host = config::parse_host(typed);
  if (!host || is_wildcard(*host)) {
    throw std::invalid_argument(config::in_quotes(typed) +
                                " is not a host: write its own name or IP address, with no port");
  }
  return {named ? std::optional(argument.substr(0, equals)) : std::nullopt, *host};
}

}  // namespace tanist::cli
