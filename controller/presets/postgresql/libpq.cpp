#include "controller/presets/postgresql/libpq.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "controller/presets/postgresql/deadline.h"

namespace tanist::controller::postgresql {

void* Libpq::find(const char* name) {
  void* library = dlopen("libpq.so.5", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr)
    throw Failure(fmt::format("PostgreSQL's client library must be installed: {}", dlerror()));
  return function;
}

const Libpq& libpq() {
  static const Libpq functions;
  return functions;
}

}  // namespace tanist::controller::postgresql
