#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// For the files that write and read bodies. No header includes it.
namespace tanist {

using nlohmann::json;

inline std::string body_text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

template <typename Value>
json or_null(const std::optional<Value>& value) {
  return value ? json(*value) : json();
}

template <typename Value>
std::optional<Value> unless_null(const json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<Value>());
}

template <typename Read>
auto read_body(std::string_view body, Read read) -> std::optional<decltype(read(json()))> {
  try {
    return read(json::parse(body));
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace tanist
