#include <cstdio>

#include <gmock/gmock.h>

#include "support/exit.h"

// No static object is destroyed: what a test must clean up belongs in its fixture.
int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::fflush(nullptr);
  tanist::exit_without_handlers(status);
}
