#include "controller/failover/report/setting_differences.h"

#include <algorithm>

#include <absl/strings/str_split.h>

namespace tanist::controller {

SettingDifferences setting_differences(std::vector<const MemberRecord*> members) {
  std::erase_if(members,
                [](const MemberRecord* member) { return !member->setup || member->setup->settings.empty(); });
  const auto is_like_first = [&](const MemberRecord* member) {
    return member->setup->settings == members.front()->setup->settings;
  };
  if (std::ranges::all_of(members, is_like_first)) return {};

  SettingDifferences values;
  for (const MemberRecord* member : members) {
    for (const absl::string_view line : absl::StrSplit(member->setup->settings, '\n', absl::SkipEmpty())) {
      const std::pair<std::string, std::string> setting = absl::StrSplit(line, absl::MaxSplits('=', 1));
      values[setting.first][member->name()] = setting.second;
    }
  }
  std::erase_if(values, [&](const auto& setting) {
    const auto& by_node = setting.second;
    return by_node.size() == members.size() && std::ranges::all_of(by_node, [&](const auto& value) {
             return value.second == by_node.begin()->second;
           });
  });
  return values;
}

}  // namespace tanist::controller
