#pragma once

#include <any>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/time.h"

namespace tanist::config {

using NamedTexts = std::map<std::string, std::string>;

// The failover logic knows peer, lease and groups by name. Every other method is in
// controller/fencing/methods.
struct PeerFencer {
  static constexpr std::string_view kKind = "peer";
  static bool needs_victim() { return true; }
};

struct LeaseFencer {
  static constexpr std::string_view kKind = "lease";
  static bool needs_victim() { return false; }
};

// The settings of one fencing method, whose type only that method knows.
class FenceMethod {
 public:
  FenceMethod() : FenceMethod(PeerFencer{}) {}

  template <typename Method>
    requires requires { Method::kKind; }
  FenceMethod(Method method)
      : kind_(Method::kKind), needs_victim_(method.needs_victim()), settings_(std::move(method)) {}

  // Its key in the list of fencers.
  [[nodiscard]] std::string_view kind() const { return kind_; }
  // Whether it can succeed only while the victim's own host answers.
  [[nodiscard]] bool needs_victim() const { return needs_victim_; }

  template <typename Method>
  [[nodiscard]] bool is() const {
    return kind_ == Method::kKind;
  }

  template <typename Method>
  [[nodiscard]] const Method& as() const {
    return std::any_cast<const Method&>(settings_);
  }

 private:
  std::string_view kind_;
  bool needs_victim_;
  std::any settings_;
};

struct Fencer {
  FenceMethod method;
  Duration timeout{};  // For a group, the sum of its members'.
  // By victim. When there are any, no other node can be fenced, and `method` only tells the kind.
  std::map<std::string, FenceMethod> nodes;
};

struct GroupFencer {
  static constexpr std::string_view kKind = "all";
  static bool needs_victim() { return false; }  // Each member answers for itself.

  std::vector<Fencer> members;  // At least one. None is a lease or a group.
};

}  // namespace tanist::config
