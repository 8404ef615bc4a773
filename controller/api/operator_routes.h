#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "controller/model/operator_request.h"
#include "support/http/message.h"

// How each of an operator's requests travels over HTTP, in both directions.
namespace tanist::controller {

// The request, or what is wrong with the body.
using DecodedRequest = std::variant<OperatorRequest, std::string>;

struct OperatorRoute {
  std::string_view path;
  DecodedRequest (*decode)(const WebRequest& request);
};

// Each takes a POST with the token.
std::span<const OperatorRoute> operator_routes();

struct OperatorPost {
  std::string path;
  std::string body;
};

OperatorPost encode_operator_request(const OperatorRequest& request);

std::string encode_operator_reply(const OperatorReply& outcome);
std::optional<OperatorReply> decode_operator_reply(std::string_view body);

}  // namespace tanist::controller
