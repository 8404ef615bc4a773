#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <string>
#include <utility>

#include <asio/io_context.hpp>
#include <gtest/gtest.h>

#include "support/command.h"
#include "support/spawn.h"
#include "support/time.h"
#include "support/timer.h"

namespace tanist {

// A loop and a scratch folder, for tests that run real processes.
class ProcessRig : public ::testing::Test {
 protected:
  static constexpr Duration kPatience = 60s;

  ProcessRig() { EXPECT_NE(::mkdtemp(folder.data()), nullptr); }
  void TearDown() override {
    std::error_code still_in_use;
    std::filesystem::remove_all(folder, still_in_use);
  }

  [[nodiscard]] Command shell(const std::string& text) const { return {{"/bin/sh", "-c", text}, folder}; }
  [[nodiscard]] bool exists(const std::string& name) const {
    return std::filesystem::exists(folder + "/" + name);
  }
  void write(const std::string& name, const std::string& text) const {
    std::ofstream(folder + "/" + name) << text;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ifstream file(folder + "/" + name);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  [[nodiscard]] bool run_until(const std::function<bool()>& condition) { return turn_until(io, condition); }

  // Leaves our loop standing, as in a frozen process.
  [[nodiscard]] static bool wait_until(const std::function<bool()>& condition) {
    asio::io_context idle;
    return turn_until(idle, condition);
  }

  // Waits for a script to write a pid to the file.
  [[nodiscard]] pid_t pid_in(const std::string& name) {
    EXPECT_TRUE(run_until([&] { return read(name).ends_with("\n"); }));
    return std::stoi(read(name));
  }

  [[nodiscard]] static bool is_alive(pid_t pid) {
    const UniqueFd pidfd = open_pidfd(pid);
    return pidfd && !has_exited(pidfd);
  }

  asio::io_context io;
  std::string folder = std::filesystem::temp_directory_path() / "tanist-test-XXXXXX";

 private:
  static bool turn_until(asio::io_context& loop, const std::function<bool()>& condition) {
    Timer deadline(loop, kPatience);
    deadline.async_wait([](std::error_code) {});
    loop.restart();
    while (!condition()) {
      if (Clock::now() > deadline.expiry()) return false;
      loop.run_one_for(5ms);
    }
    return true;
  }
};

}  // namespace tanist
