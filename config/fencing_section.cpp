#include <algorithm>

#include <fmt/format.h>

#include "config/fencer_keys.h"
#include "config/sections.h"
#include "config/text.h"
#include "config/values.h"

namespace tanist::config {
namespace {

Fencer read_peer_fencer(const Field& item, Duration timeout) {
  item["peer"].check_keys();
  return {PeerFencer{}, read_fencer_timeout(item["peer"]["timeout"], timeout)};
}

Fencer read_lease_fencer(const Field& item, Duration timeout) {
  item["lease"].check_keys();
  return {LeaseFencer{}, timeout};
}

std::optional<Fencer> read_fencer(const Field& item, Duration timeout);

Fencer read_group_fencer(const Field& item, Duration timeout) {
  GroupFencer group;
  Duration total{};
  for (const Field& listed : item["all"].items()) {
    const Field member = listed.shaped_as("fencing[]");
    if (member["all"]) {
      member.refuse("is a group within a group", "list its members in the outer group");
    } else if (auto fencer = read_fencer(member, timeout)) {
      if (fencer->method.is<LeaseFencer>()) {
        member.refuse("is lease, which cannot be in a group", "list lease on its own, after the group");
      }
      total += fencer->timeout;
      group.members.push_back(std::move(*fencer));
    }
  }
  return {std::move(group), total};
}

struct FencerKind {
  std::string_view name;
  Fencer (*read)(const Field& item, Duration default_timeout);
  bool needs_value = false;  // Otherwise its name alone will do.
};

std::vector<FencerKind> fencer_kinds(const Field& item) {
  std::vector<FencerKind> kinds{{PeerFencer::kKind, read_peer_fencer},
                                {LeaseFencer::kKind, read_lease_fencer}};
  for (const FencerSection& section : item.source().catalog.fencers())
    kinds.push_back({section.kind, section.read, true});
  kinds.push_back({GroupFencer::kKind, read_group_fencer, true});
  return kinds;
}

std::string how_to_name_a_fencer(const std::vector<FencerKind>& kinds, std::string_view typed) {
  std::vector<std::string_view> names;
  std::ranges::transform(kinds, std::back_inserter(names), &FencerKind::name);
  if (const auto meant = closest(typed, names)) return fmt::format("did you mean {}?", *meant);
  return fmt::format("start each fencer with its own \"- \" and one of {}", fmt::join(names, ", "));
}

std::optional<Fencer> read_bare_fencer(const Field& item, Duration timeout) {
  const auto name = item.word();
  if (!name) return std::nullopt;
  const std::vector<FencerKind> kinds = fencer_kinds(item);
  const auto kind = std::ranges::find(kinds, lowered(*name), &FencerKind::name);
  if (kind == kinds.end()) {
    item.refuse("is not a kind of fencer", how_to_name_a_fencer(kinds, *name));
  } else if (kind->needs_value) {
    item.refuse("has no value", fmt::format("write - {}: and then its value", kind->name));
  } else {
    return kind->read(item, timeout);
  }
  return std::nullopt;
}

std::optional<Fencer> read_fencer(const Field& item, Duration timeout) {
  if (!item.is(Value::Kind::map)) return read_bare_fencer(item, timeout);
  const std::vector<FencerKind> kinds = fencer_kinds(item);
  const bool well_formed = item.check_keys();
  const auto is_named = [&](const FencerKind& kind) { return static_cast<bool>(item[kind.name]); };
  const auto named = std::ranges::count_if(kinds, is_named);
  if (named != 1) {
    if (well_formed || named > 1)
      item.refuse("must name exactly one fencer", how_to_name_a_fencer(kinds, ""));
    return std::nullopt;
  }
  const FencerKind& kind = *std::ranges::find_if(kinds, is_named);
  for (const char* key : {"timeout", "environment", "nodes"}) {
    if (kind.name == "command" || !item[key]) continue;
    item[key].refuse(
        fmt::format("stands beside {}, where it has no meaning", kind.name),
        "only command has keys beside it; the others have theirs inside, like - peer: {timeout: 1s}");
  }
  return kind.read(item, timeout);
}

}  // namespace

std::vector<Fencer> read_fencing(const Field& fencing, Duration default_timeout) {
  if (!fencing) return {{PeerFencer{}, default_timeout}, {LeaseFencer{}, default_timeout}};
  std::vector<Fencer> fencers;
  for (const Field& item : fencing.items()) {
    if (auto fencer = read_fencer(item, default_timeout)) fencers.push_back(std::move(*fencer));
  }
  return fencers;
}

}  // namespace tanist::config
