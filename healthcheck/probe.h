#pragma once

#include <functional>
#include <string>

namespace tanist::healthcheck {

// From best to worst.
enum class Outcome {
  passed,
  refused,         // It is alive, and turns us away for a cause that a failover would not cure.
  busy,            // It is alive, and cannot serve just now.
  failed,          // The service answered, and said no.
  not_responding,  // It could not be reached, or gave no answer in time.
  could_not_run,   // Nothing was learnt about the service.
};

struct ProbeResult {
  Outcome outcome = Outcome::passed;
  std::string detail;  // The cause of a failure, as a clause.
};

// One way of asking the service how it is. It belongs to one loop and never blocks it. A probe
// needs no timer: the Monitor cancels one that outlasts the timeout.
class Probe {
 public:
  using Done = std::function<void(ProbeResult)>;

  Probe() = default;
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  virtual ~Probe() = default;

  // What is probed, for messages, such as "tcp 127.0.0.1:6379". It holds no secret.
  [[nodiscard]] virtual std::string name() const = 0;
  // Calls `done` once, on the loop. It is not called again until then, or until cancel().
  virtual void start(Done done) = 0;
  // Gives up the run under way, if there is one. Its `done` is never called; nor is it after destruction.
  virtual void cancel() = 0;
};

}  // namespace tanist::healthcheck
