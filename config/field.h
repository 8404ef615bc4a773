#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/catalog.h"
#include "config/document.h"
#include "config/problems.h"

namespace tanist::config {

struct Source {
  std::string directory;  // Absolute. Relative paths count from it.
  std::string name;       // The file's name within it.
  Problems& problems;
  const Catalog& catalog = Catalog::empty();
};

// A place in a config file, which may be absent, and the way to complain about it. Reading an absent
// field gives nothing; reading a malformed one refuses it and gives nothing. So a reader falls back on
// its default and goes on. The Source must outlive it.
class Field {
 public:
  Field(const Source& source, SharedValue root);

  explicit operator bool() const { return value_ != nullptr; }
  Field operator[](std::string_view key) const;  // The key must be in keys.h or the catalog.
  [[nodiscard]] Field child(const Entry& entry) const;
  // This field, with the keys that keys.h lists under `pattern`.
  [[nodiscard]] Field shaped_as(std::string_view pattern) const;

  [[nodiscard]] const Source& source() const { return *source_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int line() const { return where_.line; }
  [[nodiscard]] bool is(Value::Kind kind) const { return value_ && value_->kind == kind; }

  // Refuses anything but a YAML map, possibly empty, with the keys that keys.h lists for this place.
  // Tells whether it is such a map with no unknown key.
  bool check_keys() const;
  void require(const std::string& fix) const;
  [[nodiscard]] std::optional<std::string> text() const;  // Never blank, and holds no NUL.
  [[nodiscard]] std::optional<std::string> word() const;  // The text, trimmed.
  [[nodiscard]] std::vector<Field> items() const;         // Refuses an empty list.
  // Of a map whose keys the user chooses. Refuses an empty one.
  [[nodiscard]] std::vector<std::pair<std::string, Field>> entries() const;
  [[nodiscard]] std::string raw_text() const { return value_ ? value_->text : ""; }  // Refuses nothing.

  // The cause goes on from the field's name: "is 500, which has no unit".
  void refuse(const std::string& cause, const std::string& fix) const;
  void warn(const std::string& cause, const std::string& fix) const;

 private:
  [[nodiscard]] Field named(std::string_view key) const;
  [[nodiscard]] std::vector<std::string_view> known_keys() const;
  [[nodiscard]] std::string fix_for_unknown(std::string_view key) const;

  const Source* source_;
  SharedValue value_;
  Location where_;                  // For an absent field, its parent's.
  std::string path_;                // As messages name it: "fencing[2].command".
  std::string pattern_;             // As keys.h names it: "fencing[].command".
  bool absence_explained_ = false;  // It is misspelt, or its parent is malformed.
};

}  // namespace tanist::config
