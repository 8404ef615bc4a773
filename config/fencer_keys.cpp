#include "config/fencer_keys.h"

#include <algorithm>
#include <cctype>

#include <fmt/core.h>

#include "config/sections.h"
#include "config/text.h"
#include "config/values.h"

namespace tanist::config {

constexpr std::size_t kLargestKeyFile = 16 << 20;

bool is_identifier(std::string_view name, std::string_view punctuation) {
  return !name.empty() && std::ranges::all_of(name, [&](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

std::string read_one_line(const Field& field) {
  const std::string text = field.text().value_or("");
  if (std::ranges::any_of(text, [](unsigned char letter) { return letter < ' '; })) {
    field.refuse("holds a line break or a control character", "write it on one line");
  }
  return std::string(trimmed(text));
}

std::vector<std::pair<std::string, Field>> entries_of_both(const Layers& keys, std::string_view key) {
  auto entries = keys.shared[key].entries();
  std::ranges::copy(keys.own[key].entries(), std::back_inserter(entries));
  return entries;
}

std::string read_existing_file(const Field& field) {
  const auto path = read_path(field);
  if (!path) return "";
  if (const std::string failure = read_file(*path, kLargestKeyFile).failure; !failure.empty()) {
    field.refuse(fmt::format("is {}, which cannot be read: {}", in_quotes(*path), failure),
                 "name a file that this user can read");
  }
  return *path;
}

std::string as_lines(const NamedTexts& texts) {
  std::string lines;
  for (const auto& [name, text] : texts) lines += fmt::format("{}={}\n", name, text);
  return lines;
}

Duration read_fencer_timeout(const Field& field, Duration fallback) {
  return read_duration(field, kShortestCommandTimeout, kLongestCommandTimeout).value_or(fallback);
}

Fencer read_by_node(const Field& shared, std::string_view node_shape, ReadMethod read, Duration timeout) {
  Fencer fencer{.timeout = read_fencer_timeout(shared["timeout"], timeout)};
  for (const auto& [name, entry] : shared["nodes"].entries()) {
    const Field own = entry.shaped_as(node_shape);
    own.check_keys();
    fencer.nodes[name] = read({shared, own});
  }
  if (!shared["nodes"]) fencer.method = read({shared, shared});
  if (!fencer.nodes.empty()) fencer.method = fencer.nodes.begin()->second;
  return fencer;
}

Fencer read_section_by_node(const Field& item, std::string_view kind, ReadMethod read, Duration timeout) {
  const std::string shape = fmt::format("fencing[].{}", kind);
  item[kind].check_keys();
  for (const auto& [name, entry] : item[kind]["nodes"].entries()) {
    for (const char* key : {"nodes", "timeout"}) {
      if (const Field field = entry.shaped_as(shape)[key])
        field.refuse("cannot be set for one node", "move it up, beside nodes");
    }
  }
  return read_by_node(item[kind], shape, read, timeout);
}

void require_distinct_nodes(const Field& nodes, const Fencer& fencer,
                            std::string (*aim)(const FenceMethod&)) {
  nodes.require("list each node there by name, with the keys that single out its host");
  std::map<std::string, std::string> node_by_aim;
  for (const auto& [name, method] : fencer.nodes) {
    const auto [first, fresh] = node_by_aim.emplace(aim(method), name);
    if (fresh) continue;
    nodes.refuse(fmt::format("fences {} and {} alike, so one would be stopped in place of the other",
                             in_quotes(first->second), in_quotes(name)),
                 "give each node its own address, plug or URL");
  }
}

}  // namespace tanist::config
