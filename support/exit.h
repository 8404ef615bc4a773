#pragma once

#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace tanist {

// Exit handlers would free OpenSSL's state under threads that nobody can wait for, such as one in libpq.
// No stream is flushed, and no static object is destroyed.
[[noreturn]] inline void exit_without_handlers(int status) {
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  ::_exit(status);
}

}  // namespace tanist
