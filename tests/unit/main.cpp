#include <cstdio>

#include <gmock/gmock.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const int status = RUN_ALL_TESTS();
  std::fflush(nullptr);
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  // As in tanist itself, exit handlers would free OpenSSL's state under threads that nobody waits for.
  // So no static object is destroyed: what a test must clean up belongs in its fixture.
  ::_exit(status);
}
