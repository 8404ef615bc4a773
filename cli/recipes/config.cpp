#include <filesystem>
#include <system_error>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/recipes/connecting.h"
#include "support/log.h"
#include "support/process.h"
#include "support/replace_file.h"
#include "support/secrets.h"
#include "support/spawn.h"
#include "tanist/configuration.h"

namespace tanist::cli::recipes {
namespace {

// Keeps the file's mode and, where we may, its owner. A symbolic link stays, and its target is replaced.
void write_config(const std::string& file, std::string_view bytes) {
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(file));
  const std::string draft = target.parent_path() / (".tanist-" + to_hex(random_bytes(8)));
  struct stat old{};
  const bool existed = ::stat(target.c_str(), &old) == 0;
  if (existed && !S_ISREG(old.st_mode)) throw std::runtime_error(file + " is not a regular file");
  const auto copy_rights = [&](int output) {
    if (!existed) return true;
    const bool owned = ::fchown(output, old.st_uid, old.st_gid) == 0 ||
                       ::fchown(output, -1, old.st_gid) == 0 || errno == EPERM;
    return owned && ::fchmod(output, old.st_mode & ACCESSPERMS) == 0;
  };
  try {
    replace_file(target, bytes, {.mode = existed ? 0600U : 0666U, .draft = draft, .prepare = copy_rights});
  } catch (const std::system_error& error) {
    ::unlink(draft.c_str());
    throw std::system_error(error.code(), "cannot replace " + file);
  }
}

// Applies the latest version, and never while the command for the one before still runs.
class ConfigFollower {
 public:
  ConfigFollower(Daemon& daemon, const ConfigRequest& request)
      : daemon_(daemon),
        request_(request),
        cache_(daemon.session(), request.path,
               [wake = daemon.waker([this] { catch_up(); })](const coordination::Change&) { wake(); }) {
    daemon.require(cache_.ready(), "read " + request.path, [this] { catch_up(); });
  }

 private:
  void catch_up() {
    if (reload_) return;
    const std::optional<coordination::Node> node = cache_.node();
    const std::int64_t change = node ? node->stat.mzxid : -1;
    if (std::exchange(applied_, change) == change) return;
    if (!node) return log::warn("There is nothing at {}. Waiting for it.", request_.path);
    if (request_.file.empty()) {
      print_now(node->data.ends_with('\n') ? node->data : node->data + '\n');
    } else {
      write_config(request_.file, node->data);
      log::info("Wrote version {} to {}.", node->stat.version, request_.file);
    }
    if (!request_.reload) return;
    const ProcessOptions options{
        .environment = {{"TANIST_CONFIG_VERSION", std::to_string(node->stat.version)}},
        .timeout = request_.timeout};
    reload_.emplace(daemon_.loop(), *request_.reload, options, [this](const ProcessResult& result) {
      if (!result.ok()) log::error("The reload command {}.", result.clause);
      reload_.reset();
      catch_up();
    });
  }

  Daemon& daemon_;
  const ConfigRequest& request_;
  std::optional<std::int64_t> applied_;
  std::optional<Process> reload_;
  coordination::NodeCache cache_;
};

}  // namespace

int run_config_put(const Ensemble& ensemble, const ConfigRequest& request) {
  const std::string data = request.value ? *request.value : read_payload(request.file);
  coordination::Session session(session_options(ensemble));
  await_connection(session, ensemble);
  const auto version =
      coordination::Configuration(session, request.path).publish(data, request.expected).wait();
  if (version.error() == coordination::Error::bad_version) {
    throw std::runtime_error(request.expected == coordination::kUnpublished
                                 ? request.path + " exists already"
                                 : fmt::format("{} is not at version {}", request.path, request.expected));
  }
  if (version.error() == coordination::Error::outcome_unknown)
    throw std::runtime_error("the reply was lost: read " + request.path + " to see whether it changed");
  fmt::print("{}\n", value_of(version, "publish " + request.path));
  return kExitOk;
}

int run_config_get(const Ensemble& ensemble, const ConfigRequest& request) {
  coordination::Session session(session_options(ensemble));
  await_connection(session, ensemble);
  const coordination::Node node =
      value_of(coordination::Configuration(session, request.path).read().wait(), "read " + request.path);
  if (request.with_version) fmt::print("{}\n", node.stat.version);
  print_now(node.data);
  return kExitOk;
}

int run_config_watch(const Ensemble& ensemble, const ConfigRequest& request) {
  Daemon daemon(ensemble);
  ConfigFollower follower(daemon, request);
  daemon.run();
  return kExitOk;
}

}  // namespace tanist::cli::recipes
