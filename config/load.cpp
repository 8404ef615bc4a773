#include "config/load.h"

#include <filesystem>

#include "config/document.h"
#include "config/sections.h"
#include "config/security.h"
#include "config/text.h"

namespace tanist::config {
namespace {

bool is_zoo_cfg(const std::string& file) { return lowered(file).ends_with(".cfg"); }

SharedValue parse_file(const std::string& file, Problems& problems) {
  const FileText content = read_file(file, kLargestFile);
  if (!content.failure.empty()) {
    problems.refuse({}, "the file cannot be read: " + content.failure, "give the path of a config file");
    return nullptr;
  }
  return is_zoo_cfg(file) ? parse_properties(content.text, problems) : parse_yaml(content.text, problems);
}

std::string directory_of(const std::string& file) {
  std::error_code unknown;
  const std::filesystem::path directory = std::filesystem::absolute(file, unknown).parent_path();
  const std::filesystem::path resolved = std::filesystem::canonical(directory, unknown);
  return unknown ? directory : resolved;
}

template <typename Result>
Loaded<Result> load(const std::string& file, const auto& read_yaml,
                    const Catalog& catalog = Catalog::empty()) {
  Problems problems(file);
  std::optional<Result> settings;
  if (const SharedValue document = parse_file(file, problems)) {
    const Source source{directory_of(file), std::filesystem::path(file).filename(), problems, catalog};
    const Field root(source, document);
    if (!is_zoo_cfg(file)) {
      settings = read_yaml(root);
    } else if constexpr (std::is_assignable_v<Result&, MemberSettings>) {
      settings = read_zoo_cfg(root, *document);
    } else {
      root.refuse("is a zoo.cfg, which describes no sidecar", "give a YAML file, or use `tanist serve`");
    }
  }
  if (problems.refused()) settings.reset();
  return {std::move(settings), problems.to_text()};
}

}  // namespace

Loaded<Settings> load_sidecar(const std::string& file, const Catalog& catalog) {
  return load<Settings>(
      file,
      [](const Field& root) {
        if (!is_witness(root)) return read_sidecar(root);
        root.refuse("describes an ensemble member and no service",
                    "run it with `tanist serve`, or add the node and service sections");
        return Settings{};
      },
      catalog);
}

Loaded<MemberSettings> load_member(const std::string& file) {
  return load<MemberSettings>(file, read_member);
}

Loaded<std::variant<Settings, MemberSettings>> load_either(const std::string& file, const Catalog& catalog) {
  using Either = std::variant<Settings, MemberSettings>;
  return load<Either>(
      file,
      [](const Field& root) -> Either {
        if (is_witness(root)) return read_member(root);
        return read_sidecar(root);
      },
      catalog);
}

Loaded<Status> load_status(const std::string& file, Token token) {
  return load<Status>(file, [token](const Field& root) {
    root.check_keys();
    if (is_witness(root)) {
      root.refuse("describes an ensemble member, which has no sidecar to ask", "give a sidecar's file");
    }
    Status status = read_status(root["status"], token);
    secure_status_call(root, status);
    return status;
  });
}

}  // namespace tanist::config
