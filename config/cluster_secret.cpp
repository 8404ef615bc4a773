#include "config/cluster_secret.h"

#include <filesystem>
#include <string_view>

#include "config/credentials.h"
#include "config/members.h"
#include "config/values.h"
#include "support/secrets.h"

namespace tanist::config {
namespace {

// Running clusters depend on these, and docs/operate/security.md gives them.
constexpr std::string_view kMembersLabel = "tanist members";
constexpr std::string_view kLoginLabel = "tanist login";
constexpr std::string_view kTokenLabel = "tanist token";
constexpr const char* kClusterUser = "tanist";

// The token and the password cross the network, and must tell nothing of the secret or of each other.
std::string derive_credential(const std::string& secret, std::string_view label) {
  return secret.empty() ? "" : to_hex(hmac(secret, label));
}

// A folder that others cannot enter hides the file, whatever its own mode.
bool is_open_to_all(const std::string& file) {
  using std::filesystem::perms;
  std::error_code unknown;
  std::filesystem::path path = std::filesystem::canonical(file, unknown);
  if (unknown || !is_regular_file(path, unknown)) return false;
  for (perms needed = perms::others_read;; needed = perms::others_exec) {
    if ((status(path, unknown).permissions() & needed) == perms::none) return false;
    if (!path.has_relative_path()) return true;
    path = path.parent_path();
  }
}

std::string read_private_secret(const Field& field) {
  const std::optional<std::string> path = read_path(field);
  if (!path || !is_open_to_all(*path)) return read_long_secret(field);
  field.refuse("names a file that every user of this host can read", "run chmod o-rwx " + *path);
  return "";
}

}  // namespace

ClusterSecret::ClusterSecret(const Field& root)
    : current_(read_private_secret(root["secret_file"])),
      previous_(read_private_secret(root["previous_secret_file"])),
      optional_(read_either(root["secret_optional"]).value_or(false)) {
  if (root["previous_secret_file"]) root["secret_file"].require("name the file with the new secret");
  if (root["secret_optional"] && !root["secret_file"]) {
    root["secret_optional"].warn("has no effect", "remove it, or set secret_file");
  } else if (optional_) {
    root["secret_optional"].warn("is true, so whoever reaches this host's ports needs no secret",
                                 "remove it once every host runs with secret_file");
  }
}

void ClusterSecret::add_to(Status& status) const {
  if (current_.empty()) return;
  if (status.token.empty()) status.token = derive_credential(previous_, kTokenLabel);
  (status.token.empty() && !optional_ ? status.token : status.next_token) =
      derive_credential(current_, kTokenLabel);
}

void ClusterSecret::add_to(server::PeerSecret& members) const {
  if (current_.empty()) return;
  if (members.text.empty()) members.text = derive_credential(previous_, kMembersLabel);
  // Members that share an older secret link by that one, so their port stays closed.
  members.optional = members.optional || (optional_ && members.text.empty());
  (members.text.empty() ? members.text : members.next) = derive_credential(current_, kMembersLabel);
}

void ClusterSecret::add_to(Coordination& coordination) const {
  if (current_.empty()) return;
  std::vector<CoordinationAuth>& logins = coordination.logins;
  if (logins.empty() && !previous_.empty())
    logins.push_back({kClusterUser, derive_credential(previous_, kLoginLabel)});
  // An ACL would lock out the nodes that have no login yet.
  coordination.protects_znodes = !logins.empty() || !optional_;
  logins.push_back({kClusterUser, derive_credential(current_, kLoginLabel)});
  if (coordination.ensemble) coordination.ensemble->authentication.writes_need_login = !optional_;
}

}  // namespace tanist::config
