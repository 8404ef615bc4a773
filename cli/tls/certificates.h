#pragma once

#include <cstdio>
#include <set>
#include <string>

#include "support/log.h"
#include "support/tls.h"

namespace tanist::cli {

// For client::Options, in a command that keeps no log.
inline void print_tls_failure(const std::string& problem) {
  std::fprintf(stderr, "tanist: cannot use %s\n", log::one_line(problem).c_str());
}

// For SIGHUP. It may block. Null ones are skipped.
inline void reload_certificates(const std::set<SharedTls>& in_use) {
  for (const SharedTls& tls : in_use) {
    if (!tls) continue;
    try {
      tls->reload();
      log::info("Reloaded the TLS certificates, for new connections.");
    } catch (const TlsError& error) {
      log::error("Keeping the old TLS certificates: {}.", error.what());
    }
  }
}

}  // namespace tanist::cli
