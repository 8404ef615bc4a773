#include <set>

#include <gmock/gmock.h>

#include "config/document.h"
#include "config/keys.h"
#include "config/load.h"
#include "config/text.h"
#include "controller/sidecar/catalog.h"
#include "tests/unit/config/config_folder.h"

namespace tanist::config {
namespace {

TEST(Manual, ListsExactlyTheKeysThatAreRead) {
  const std::string page = read_file(TANIST_SOURCE_DIR "/docs/reference/configuration.md", kLargestFile).text;
  std::set<std::string_view> documented;
  bool in_key_table = false;
  for (const std::string_view line : split(page, '\n')) {
    in_key_table = line.starts_with("| Key |") || (in_key_table && line.starts_with('|'));
    if (in_key_table && line.starts_with("| `")) documented.insert(split(line, '`')[1]);
  }

  std::set<std::string_view> read(kZooCfgKeys.begin(), kZooCfgKeys.end());
  read.insert({"server.N", "authProvider.N"});
  for (const std::string_view key : controller::catalog().yaml_keys()) {
    const bool is_section =
        std::ranges::any_of(controller::catalog().yaml_keys(), [&](std::string_view other) {
          return other.starts_with(std::string(key) + ".") || other.starts_with(std::string(key) + "[");
        });
    if (!is_section || documented.contains(key)) read.insert(key);
  }
  EXPECT_THAT(documented, testing::ContainerEq(read));
}

using Examples = ConfigFolder;

TEST_F(Examples, EachIsValidOnceItsSecretIsThere) {
  write("cluster.secret", "the secret of this test");
  int examples = 0;
  for (const auto& file : std::filesystem::directory_iterator(TANIST_SOURCE_DIR "/examples")) {
    if (file.path().extension() != ".yaml") continue;
    const auto loaded =
        load_either(write("example.yaml", read_file(file.path(), kLargestFile).text), controller::catalog());
    EXPECT_TRUE(loaded.settings) << file.path();
    EXPECT_EQ(loaded.problems, "");
    ++examples;
  }
  EXPECT_GE(examples, 3);
}

TEST_F(Examples, TheReadmesConfigIsValidWithNoWarning) {
  write("cluster.secret", "the secret of this test");
  write("redis.password", "the password of this test");
  const std::string page = read_file(TANIST_SOURCE_DIR "/README.md", kLargestFile).text;
  const std::size_t begin = page.find('\n', page.find("```yaml"));
  const std::string text = page.substr(begin, page.find("```", begin) - begin);
  const auto loaded = load_sidecar(write("tanist.yaml", text), controller::catalog());
  EXPECT_TRUE(loaded.settings);
  EXPECT_EQ(loaded.problems, "");
}

}  // namespace
}  // namespace tanist::config
