#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

namespace tanist::controller {

// Markup. Only a literal pattern can supply tags: every value put into one is escaped, unless it is Html.
class Html {
 public:
  Html() = default;

  template <std::size_t Size, typename... Values>
  explicit Html(const char (&pattern)[Size], const Values&... values)
      : markup_(fmt::format(fmt::runtime(pattern), as_markup(values)...)) {}

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  static std::string as_markup(const Html& html) { return html.markup_; }

  template <typename Value>
  static std::string as_markup(const Value& value) {
    std::string escaped;
    for (const char letter : fmt::format("{}", value)) {
      const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
      escaped += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    return escaped;
  }

  std::string markup_;
};

}  // namespace tanist::controller
