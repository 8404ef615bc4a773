#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/fencer.h"
#include "config/preset.h"
#include "support/endpoint.h"

namespace tanist::config {

class Field;

// How one preset's service section is read.
struct PresetSection {
  std::string_view kind;
  std::vector<std::string_view> keys;  // Written as in keys.h.
  Preset (*read)(const Field& service, const Endpoint& node_address);
  // Lines for `tanist check --print`, with no secret in them.
  std::vector<std::string> (*describe)(const Preset& preset);
};

// How one kind of item in the list of fencers is read.
struct FencerSection {
  std::string_view kind;
  std::vector<std::string_view> keys;
  Fencer (*read)(const Field& item, Duration default_timeout);
  std::string (*describe)(const FenceMethod& method);
};

// The presets and fencing methods that a sidecar's config may name.
class Catalog {
 public:
  Catalog(std::vector<PresetSection> presets, std::vector<FencerSection> fencers);
  // For files, and parts of them, that name none.
  static const Catalog& empty();

  [[nodiscard]] const std::vector<PresetSection>& presets() const { return presets_; }
  [[nodiscard]] const std::vector<FencerSection>& fencers() const { return fencers_; }
  // Those of keys.h and of every section.
  [[nodiscard]] const std::vector<std::string_view>& yaml_keys() const { return yaml_keys_; }

 private:
  std::vector<PresetSection> presets_;
  std::vector<FencerSection> fencers_;
  std::vector<std::string_view> yaml_keys_;
};

}  // namespace tanist::config
