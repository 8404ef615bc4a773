#include "config/field.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/keys.h"
#include "config/text.h"
#include "support/assert.h"

namespace tanist::config {
namespace {

std::string key_under(const std::string& parent, std::string_view key) {
  return parent.empty() ? std::string(key) : fmt::format("{}.{}", parent, key);
}

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

bool is_among(std::string_view key, const auto& keys) { return std::ranges::find(keys, key) != keys.end(); }

}  // namespace

Field::Field(const Source& source, SharedValue root)
    : source_(&source), value_(std::move(root)), where_(value_->where) {}

Field Field::named(std::string_view key) const {
  Field field = *this;
  field.value_ = nullptr;
  field.path_ = key_under(path_, key);
  field.pattern_ = key_under(pattern_, key);
  return field;
}

Field Field::child(const Entry& entry) const {
  Field field = named(entry.key);
  field.value_ = entry.value;
  const bool beside_key = field.is(Value::Kind::text) && entry.value->where.line == entry.where.line;
  field.where_ = beside_key ? entry.value->where : entry.where;
  return field;
}

Field Field::shaped_as(std::string_view pattern) const {
  Field field = *this;
  field.pattern_ = pattern;
  return field;
}

Field Field::operator[](std::string_view key) const {
  Field absent = named(key);
  if (!is_among(absent.pattern_, source_->catalog.yaml_keys()) && !is_among(absent.pattern_, kZooCfgKeys))
    assertion_failed((absent.pattern_ + " is a listed key").c_str(), __FILE_NAME__, __LINE__);
  if (!is(Value::Kind::map)) {
    absent.absence_explained_ |= is(Value::Kind::text) || is(Value::Kind::list);
    return absent;
  }
  const auto found = std::ranges::find(value_->entries, key, &Entry::key);
  if (found != value_->entries.end()) return child(*found);
  const std::vector<std::string_view> known = known_keys();
  absent.absence_explained_ = std::ranges::any_of(value_->entries, [&](const Entry& entry) {
    return is_among(key, known) && !is_among(entry.key, known) && closest(entry.key, {key});
  });
  return absent;
}

std::vector<std::string_view> Field::known_keys() const {
  std::vector<std::string_view> keys;
  for (const std::string_view key : source_->catalog.yaml_keys()) {
    if (key == key_under(pattern_, last_part(key))) keys.push_back(last_part(key));
  }
  return keys;
}

std::string Field::fix_for_unknown(std::string_view key) const {
  const std::vector<std::string_view> known = known_keys();
  if (contains(key, kNoBreakSpace)) return "it holds a no-break space: retype the spaces";
  if (contains(key, ":")) return "put a space after the colon";
  if (known.empty()) return fmt::format("remove it: {} has no settings", path_);
  if (const auto meant = closest(key, known)) return fmt::format("did you mean {}?", *meant);
  std::vector<std::string_view> elsewhere;
  for (const std::string_view other : source_->catalog.yaml_keys()) {
    if (last_part(other) == key || other == key) elsewhere.push_back(other);
  }
  if (!elsewhere.empty()) {
    return fmt::format("did you mean {}? Check the indentation", fmt::join(elsewhere, " or "));
  }
  return fmt::format("the keys here are {}", fmt::join(known, ", "));
}

bool Field::check_keys() const {
  if (!value_ || is(Value::Kind::empty)) return true;
  const std::vector<std::string_view> known = known_keys();
  if (!is(Value::Kind::map)) {
    refuse(is(Value::Kind::list) ? "is a list, not a map of keys" : "is plain text, not a map of keys",
           known.empty() ? "write {} as its value"
                         : fmt::format("write key: value pairs; the keys are {}", fmt::join(known, ", ")));
    return false;
  }
  bool all_known = true;
  for (const Entry& entry : value_->entries) {
    const bool holds_anchors = path_.empty() && entry.key.starts_with("x-");
    if (holds_anchors || is_among(entry.key, known)) continue;
    // What follows a colon with no space after it is a value, and may be a secret.
    const std::string_view key = std::string_view(entry.key).substr(0, entry.key.find(':'));
    source_->problems.refuse(
        entry.where, fmt::format("unknown key {}{}", in_quotes(key), path_.empty() ? "" : " in " + path_),
        fix_for_unknown(entry.key));
    all_known = false;
  }
  return all_known;
}

void Field::require(const std::string& fix) const {
  if (!value_ && !absence_explained_) refuse("is missing", fix);
}

std::optional<std::string> Field::text() const {
  if (!value_) return std::nullopt;
  if (is(Value::Kind::list) || is(Value::Kind::map)) {
    refuse(is(Value::Kind::list) ? "is a list, not a single value" : "is a map, not a single value",
           "write one value, in quotes if it starts with [ or { or holds \": \"");
  } else if (trimmed(value_->text).empty()) {
    refuse("has no value", "give it one, or remove it");
  } else if (value_->text.find('\0') != std::string::npos) {
    refuse("holds a NUL character", "remove it");
  } else if (contains(value_->text, kNoBreakSpace)) {
    refuse("holds a no-break space, as text pasted from a web page often does", "retype the spaces");
  } else {
    return value_->text;
  }
  return std::nullopt;
}

std::optional<std::string> Field::word() const {
  const auto whole = text();
  if (!whole) return std::nullopt;
  return std::string(trimmed(*whole));
}

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (is(Value::Kind::text) || is(Value::Kind::map)) {
    refuse("is not a list", "put each item on a line of its own, after \"- \"");
  } else if (value_ && value_->entries.empty()) {
    refuse("is empty", "list at least one item, or remove it");
  } else if (value_) {
    for (const Entry& entry : value_->entries) {
      Field& item = fields.emplace_back(*this);
      item.value_ = entry.value;
      item.where_ = entry.value->kind == Value::Kind::empty ? where_ : entry.where;
      item.path_ += fmt::format("[{}]", fields.size());
      item.pattern_ += "[]";
    }
  }
  return fields;
}

std::vector<std::pair<std::string, Field>> Field::entries() const {
  std::vector<std::pair<std::string, Field>> fields;
  if (is(Value::Kind::text) || is(Value::Kind::list)) {
    refuse("is not a map", "write name: value pairs");
  } else if (value_ && value_->entries.empty()) {
    refuse("is empty", "write at least one name: value pair, or remove it");
  } else if (value_) {
    for (const Entry& entry : value_->entries) {
      // What follows a colon or an equals sign is a value, and may be a secret.
      if (entry.key.find_first_of(":=") == std::string::npos) {
        fields.emplace_back(entry.key, child(entry));
      } else {
        source_->problems.refuse(entry.where, path_ + " has a name with : or = in it",
                                 "write name: value, with a space after the colon");
      }
    }
  }
  return fields;
}

void Field::refuse(const std::string& cause, const std::string& fix) const {
  source_->problems.refuse(where_, fmt::format("{} {}", path_.empty() ? "the file" : path_, cause), fix);
}

void Field::warn(const std::string& cause, const std::string& fix) const {
  source_->problems.warn(where_, fmt::format("{} {}", path_.empty() ? "the file" : path_, cause), fix);
}

}  // namespace tanist::config
