#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tanist::controller::postgresql {

inline constexpr const char* kStandbySignal = "standby.signal";
inline constexpr const char* kRecoverySignal = "recovery.signal";
inline constexpr const char* kControlFile = "global/pg_control";

// The head of pg_control, which every version that we support lays out alike.
struct Control {
  enum class State : std::int32_t {
    shut_down = 1,
    shutting_down = 3,
    in_crash_recovery = 4,
    in_production = 6,
  };

  std::int64_t system;
  std::uint32_t control_version;
  std::uint32_t catalog_version;
  State state;
  std::int64_t time;
  std::int64_t checkpoint;
  std::int64_t redo;
  std::uint32_t timeline;  // Of that checkpoint.
  std::uint32_t previous_timeline;

  bool operator==(const Control&) const = default;
};

// Names are relative to it. A file that is missing is absent, and any other trouble throws.
class DataDirectory {
 public:
  enum class Sync { no, yes };

  explicit DataDirectory(std::filesystem::path where) : path(std::move(where)) {}

  [[nodiscard]] bool has(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;
  // All or nothing.
  void write(std::string_view name, std::string_view text, Sync sync = Sync::yes) const;
  // Makes an empty file, unless there is one.
  void touch(std::string_view name) const;
  void remove(std::string_view name) const;
  // Sorted.
  [[nodiscard]] std::vector<std::string> list(std::string_view folder) const;
  // Makes the changes to its own entries durable.
  void sync() const;

  [[nodiscard]] int major_version() const;
  [[nodiscard]] Control control() const;

  // These two work on postgresql.auto.conf, which outranks postgresql.conf wherever that lies.
  [[nodiscard]] std::string setting(const std::string& name) const;
  // One with no value is removed. False if nothing had to change.
  using Parameters = std::map<std::string, std::optional<std::string>>;
  bool configure(const Parameters& settings) const;

  const std::filesystem::path path;
};

}  // namespace tanist::controller::postgresql
