#include "config/text.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <numeric>
#include <system_error>

#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace tanist::config {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::size_t kLongestQuote = 120;

// Letters added, dropped or changed, with a swap of neighbours counting as one.
std::size_t slips_between(std::string_view left, std::string_view right) {
  std::vector<std::size_t> before(right.size() + 1);
  std::vector<std::size_t> last = before;
  std::vector<std::size_t> row = before;
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= left.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= right.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (left[i - 1] == right[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

FileText read_file(const std::string& path, std::size_t largest) {
  std::string text(largest + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  if (file) file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) return {.failure = std::generic_category().message(errno)};
  text.resize(file.gcount());
  if (text.size() > largest) return {.failure = fmt::format("it is larger than {} bytes", largest)};
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return {.text = std::move(text)};
}

std::string_view trimmed(std::string_view text) {
  const absl::string_view stripped = absl::StripAsciiWhitespace({text.data(), text.size()});
  return {stripped.data(), stripped.size()};
}

std::string lowered(std::string_view text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trimmed(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

bool consists_of(std::string_view text, std::string_view letters) {
  return !text.empty() && text.find_first_not_of(letters) == std::string_view::npos;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string in_quotes(std::string_view text) {
  return fmt::format("\"{}{}\"", text.substr(0, kLongestQuote), text.size() > kLongestQuote ? "..." : "");
}

std::optional<std::string_view> closest(std::string_view word,
                                        const std::vector<std::string_view>& candidates) {
  const std::string typed = lowered(trimmed(word.substr(0, kLongestQuote)));
  std::optional<std::string_view> best;
  std::size_t fewest = std::clamp<std::size_t>(typed.size() / 3, 1, 3) + 1;
  for (const std::string_view candidate : candidates) {
    if (typed.size() >= candidate.size() + fewest) continue;
    const bool is_its_start = typed.size() >= 4 && candidate.starts_with(typed);
    const std::size_t slips = is_its_start ? 1 : slips_between(typed, lowered(candidate));
    if (slips < fewest) {
      fewest = slips;
      best = candidate;
    }
  }
  return best;
}

}  // namespace tanist::config
