#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/table.h"
#include "config/load.h"
#include "controller/api/status_client.h"

namespace tanist::cli {
namespace {

std::string findings_table(const std::vector<controller::Finding>& findings) {
  std::vector<TableRow> rows = {{"STATE", "CHECK", "NODE", "CODE", "FINDING"}};
  for (const controller::Finding& finding : findings) {
    rows.push_back({std::string(controller::severity_word(finding.severity)), finding.topic,
                    finding.node.empty() ? "-" : finding.node, finding.code, finding.text});
  }
  return table_text(rows);
}

std::string outages_table(const std::vector<controller::Outage>& outages) {
  std::vector<TableRow> rows = {{"FAULT", "AT WORST", "STEPS"}};
  for (const controller::Outage& outage : outages) {
    std::string steps;
    for (const auto& [name, limit] : outage.steps)
      steps += fmt::format("{}{} {}", steps.empty() ? "" : " + ", name, to_text(limit));
    rows.push_back({outage.fault, to_text(outage.total()), steps});
  }
  return table_text(rows);
}

}  // namespace

int run_doctor(const std::string& config_file, bool as_json) {
  const auto [server, problems] = config::load_status(config_file, config::Token::skip);
  fmt::print(stderr, "{}", problems);
  if (!server) return kExitInvalid;
  const auto [json, diagnosis] = controller::fetch_diagnosis(*server);
  if (as_json) {
    fmt::print("{}", json);
  } else {
    fmt::print("{} {}\n\n{}", diagnosis.successor ? "Ready to fail over." : "NOT ready to fail over.",
               log::one_line(diagnosis.summary), findings_table(diagnosis.findings));
    if (!diagnosis.outages.empty()) fmt::print("\n{}", outages_table(diagnosis.outages));
  }
  return diagnosis.successor ? kExitOk : kExitFailed;
}

}  // namespace tanist::cli
