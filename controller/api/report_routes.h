#pragma once

#include <cstddef>
#include <functional>

#include "controller/doctor/collector.h"
#include "support/http/pending_requests.h"

namespace tanist::controller {

inline constexpr std::size_t kMaxWaitingReports = 32;

// The routes that first ask around: the page, /doctor, /metrics, /cluster?ensemble and /checkup.
class ReportRoutes {
 public:
  using ReadMember = std::function<server::Statistics()>;

  ReportRoutes(asio::io_context& loop, const DoctorCollector::ReadSnapshot& read_snapshot,
               const ReadMember& read_member);

  void serve(const WebRequest& request, const Respond& respond);
  void dismiss_all();

 private:
  [[nodiscard]] WebResponse render(const std::string& path, const DoctorCollector::Report& report) const;

  DoctorCollector::ReadSnapshot read_snapshot_;
  ReadMember read_member_;
  PendingRequests readers_;
  PendingRequests sidecars_;  // Apart, so that readers here cannot spoil another node's verdict.
  DoctorCollector collector_;
};

}  // namespace tanist::controller
