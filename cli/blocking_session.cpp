#include "cli/blocking_session.h"

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "config/text.h"
#include "coordination/recipes/requests.h"

namespace tanist::cli {
namespace {

constexpr std::size_t kLargestLoginFile = 4096;

}  // namespace

wire::Login read_login(const std::string& path) {
  const config::FileText file = config::read_file(path, kLargestLoginFile);
  if (!file.failure.empty())
    throw std::runtime_error(fmt::format("{} cannot be read: {}", path, file.failure));
  const std::string_view line = config::trimmed(file.text);
  if (!config::contains(line, ":") || config::contains(line, "\n"))
    throw std::runtime_error(fmt::format("{} must hold one line, USER:PASSWORD", path));
  return {.credential = std::string(line)};
}

BlockingSession::BlockingSession(const client::Options& options, std::string silence)
    : core_(coordination::detail::Core::start({.client = options, .patience = kEnsembleTimeout})),
      silence_(std::move(silence)) {}

wire::SessionId BlockingSession::id() {
  if (!coordination::detail::connection(core_, kEnsembleTimeout).wait()) throw std::runtime_error(silence_);
  return core_->id();
}

wire::Reply BlockingSession::ask(wire::Request request) {
  id();
  coordination::detail::Answer answer = coordination::detail::call(core_, std::move(request));
  if (answer.error == coordination::Error::disconnected) throw std::runtime_error(silence_);
  if (answer.error == coordination::Error::outcome_unknown) {
    throw std::runtime_error(
        "the ensemble stopped answering, so the request took effect whole or not at all");
  }
  return std::move(answer.reply);
}

}  // namespace tanist::cli
