// Preloaded into a sidecar, to stand in for a watchdog's ioctls, the name service and the clocks,
// and to stall its loop. Files in $SHIM_DIRECTORY steer it.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/watchdog.h>
#include <netdb.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

enum { kLongestSetting = 64 };

static const char* setting(const char* name, char* value) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", getenv("SHIM_DIRECTORY"), name);
  memset(value, 0, kLongestSetting);
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file >= 0 && read(file, value, kLongestSetting - 1) < 0) abort();
  if (file >= 0) close(file);
  return value;
}

int ioctl(int device, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  char value[kLongestSetting];
  if (request == WDIOC_GETSUPPORT) {
    struct watchdog_info* info = argument;
    info->options = *setting("no_magic_close", value) ? 0 : WDIOF_MAGICCLOSE;
    memcpy(info->identity, setting("identity", value), sizeof info->identity - 1);
    return 0;
  }
  if (request != WDIOC_SETTIMEOUT) return REAL(ioctl)(device, request, argument);
  if (*setting("granted", value)) *(int*)argument = atoi(value);
  return dprintf(device, "%c", '0' + *(int*)argument) == 1 ? 0 : -1;
}

// A name's file holds its address, or "slow". No name ever reaches a real resolver.
int getaddrinfo(const char* name, const char* service, const struct addrinfo* hints,
                struct addrinfo** found) {
  char value[kLongestSetting];
  struct in_addr number;
  const int numeric_only = hints != NULL && (hints->ai_flags & AI_NUMERICHOST);
  if (name != NULL && !numeric_only && inet_pton(AF_INET, name, &number) != 1) {
    while (strcmp(setting(name, value), "slow") == 0) usleep(20000);
    if (inet_pton(AF_INET, value, &number) != 1) return EAI_NONAME;
    name = value;
  }
  return REAL(getaddrinfo)(name, service, hints, found);
}

int clock_gettime(clockid_t clock, struct timespec* now) {
  char value[kLongestSetting];
  const int result = REAL(clock_gettime)(clock, now);
  if (clock == CLOCK_REALTIME) now->tv_sec += atoi(setting("clock_step", value));
  if (clock == CLOCK_BOOTTIME) now->tv_sec += atoi(setting("suspended_for", value));
  return result;
}

// The file holds a thread's id, which for a sidecar's loop is its pid.
int epoll_wait(int poller, struct epoll_event* events, int most, int timeout) {
  char value[kLongestSetting];
  while (atoi(setting("stalled_thread", value)) == gettid()) usleep(20000);
  return REAL(epoll_wait)(poller, events, most, timeout);
}
