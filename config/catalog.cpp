#include "config/catalog.h"

#include <algorithm>
#include <utility>

#include "config/keys.h"

namespace tanist::config {

Catalog::Catalog(std::vector<PresetSection> presets, std::vector<FencerSection> fencers)
    : presets_(std::move(presets)),
      fencers_(std::move(fencers)),
      yaml_keys_(kYamlKeys.begin(), kYamlKeys.end()) {
  const auto add_keys = [this](const auto& section) {
    for (const std::string_view key : section.keys) {
      if (std::ranges::count(yaml_keys_, key) == 0) yaml_keys_.push_back(key);
    }
  };
  std::ranges::for_each(presets_, add_keys);
  std::ranges::for_each(fencers_, add_keys);
}

const Catalog& Catalog::empty() {
  static const Catalog kEmpty({}, {});
  return kEmpty;
}

}  // namespace tanist::config
