#pragma once

#include <string_view>

#include "config/field.h"
#include "config/settings.h"

// Helps a fencing method to read its keys, which may differ from one victim to the next. No message repeats a
// value, which may be a secret in the wrong place.
namespace tanist::config {

// One node's keys, over those that all nodes share. For a fencer with no nodes, the two are the same.
struct Layers {
  Field shared;
  Field own;

  // Where neither has it, the absent field is the node's.
  Field operator[](std::string_view key) const { return own[key] || !shared[key] ? own[key] : shared[key]; }
};

using ReadMethod = FenceMethod (*)(const Layers& keys);

// Reads the method once for each node under `nodes` or, when there are none, once for all.
Fencer read_by_node(const Field& shared, std::string_view node_shape, ReadMethod read, Duration timeout);
// For a method whose keys are in a map under its name, which is also the shape of each node's.
Fencer read_section_by_node(const Field& item, std::string_view kind, ReadMethod read, Duration timeout);
// For a method that is not told who its victim is: with one set of keys it would always stop the same host.
// `aim` gives the text that singles out a host.
void require_distinct_nodes(const Field& nodes, const Fencer& fencer, std::string (*aim)(const FenceMethod&));

Duration read_fencer_timeout(const Field& field, Duration fallback);
std::string read_one_line(const Field& field);
// Empty when the field is absent.
std::string read_existing_file(const Field& field);
// The shared entries and then the node's, so that the later of two with one name wins.
std::vector<std::pair<std::string, Field>> entries_of_both(const Layers& keys, std::string_view key);
bool is_identifier(std::string_view name, std::string_view punctuation);
std::string as_lines(const NamedTexts& texts);

}  // namespace tanist::config
