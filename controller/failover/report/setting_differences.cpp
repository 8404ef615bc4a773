#include "controller/failover/report/setting_differences.h"

#include <algorithm>

#include <absl/strings/str_split.h>

namespace tanist::controller {

SettingDifferences setting_differences(std::vector<const NodeRecord*> nodes) {
  std::erase_if(nodes, [](const NodeRecord* node) { return !node->setup || node->setup->settings.empty(); });
  const auto is_like_first = [&](const NodeRecord* node) {
    return node->setup->settings == nodes.front()->setup->settings;
  };
  if (std::ranges::all_of(nodes, is_like_first)) return {};

  SettingDifferences values;
  for (const NodeRecord* node : nodes) {
    for (const absl::string_view line : absl::StrSplit(node->setup->settings, '\n', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> setting = absl::StrSplit(line, absl::MaxSplits('=', 1));
      values[setting.first][node->name()] = setting.second;
    }
  }
  std::erase_if(values, [&](const auto& setting) {
    const auto& by_node = setting.second;
    return by_node.size() == nodes.size() && std::ranges::all_of(by_node, [&](const auto& value) {
             return value.second == by_node.begin()->second;
           });
  });
  return values;
}

}  // namespace tanist::controller
