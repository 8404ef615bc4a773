#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "controller/model/observation.h"

namespace tanist::controller::redis {

// A reply to Redis's INFO.
class Info {
 public:
  explicit Info(const std::string& reply);

  // Empty, or 0, when there is no such field.
  [[nodiscard]] std::string text(std::string_view field) const;
  [[nodiscard]] std::int64_t number(std::string_view field) const;
  // A part of a value such as "calls=2,usec=9".
  [[nodiscard]] std::int64_t number(std::string_view field, std::string_view part) const;

  [[nodiscard]] ServiceRole role() const;
  [[nodiscard]] std::string instance() const { return text("run_id"); }
  [[nodiscard]] std::string fingerprint() const;
  [[nodiscard]] bool loading() const { return number("loading") + number("async_loading") != 0; }
  [[nodiscard]] bool failing_over() const { return text("master_failover_state") == "waiting-for-sync"; }
  // How many keys each database holds, for those that hold any.
  [[nodiscard]] const std::map<int, std::int64_t>& keys() const { return keys_; }
  // As much as INFO tells.
  [[nodiscard]] Observation observation() const;

 private:
  [[nodiscard]] Position position() const;

  std::map<std::string, std::string, std::less<>> fields_;
  std::map<int, std::int64_t> keys_;
};

}  // namespace tanist::controller::redis
