#include "controller/sidecar/catalog.h"

#include <algorithm>
#include <iterator>

#include "controller/fencing/fencer.h"
#include "controller/presets/registry.h"

namespace tanist::controller {
namespace {

template <typename Descriptor>
auto sections_of(const std::vector<Descriptor>& descriptors) {
  std::vector<decltype(Descriptor::section)> sections;
  std::ranges::transform(descriptors, std::back_inserter(sections), &Descriptor::section);
  return sections;
}

}  // namespace

const config::Catalog& catalog() {
  static const config::Catalog kCatalog(sections_of(presets()), sections_of(fencer_descriptors()));
  return kCatalog;
}

}  // namespace tanist::controller
