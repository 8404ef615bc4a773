#include "controller/doctor/bodies.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/http/json_body.h"

namespace tanist::controller {
namespace {

constexpr int kCheckupVersion = 1;
constexpr Duration kLongestStep = 24h * 30;  // Keeps sums from overflowing.

constexpr std::array<std::pair<const char*, Duration StepLimits::*>, 7> kLimitKeys{
    {{"notice_ms", &StepLimits::notice},
     {"demote_ms", &StepLimits::demote},
     {"expire_ms", &StepLimits::expire},
     {"fence_ms", &StepLimits::fence},
     {"elect_ms", &StepLimits::elect},
     {"promote_ms", &StepLimits::promote},
     {"exposure_ms", &StepLimits::exposure}}};

Duration read_step_limit(const json& millis) {
  return std::chrono::milliseconds(
      std::clamp<std::int64_t>(millis.get<std::int64_t>(), 0, to_millis(kLongestStep)));
}

json findings_json(const std::vector<Finding>& findings) {
  json list = json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"severity", severity_word(finding.severity)},
                    {"topic", finding.topic},
                    {"node", finding.node.empty() ? json() : json(finding.node)},
                    {"code", finding.code},
                    {"text", finding.text}});
  }
  return list;
}

json loss_json(const Loss& loss) {
  return {{"lag", or_null(loss.lag)},
          {"unit", loss.unit.empty() ? json() : json(loss.unit)},
          {"window_ms", loss.window ? json(to_millis(*loss.window)) : json()}};
}

std::vector<Finding> read_findings(const json& list) {
  std::vector<Finding> findings;
  for (const json& object : list) {
    findings.push_back({.severity = Severity::problem,
                        .topic = object.at("topic").get<std::string>(),
                        .node = unless_null<std::string>(object.at("node")).value_or(""),
                        .code = object.value("code", ""),
                        .text = object.at("text").get<std::string>()});
    for (const Severity severity : kSeverities) {
      if (object.at("severity").get<std::string>() == severity_word(severity))
        findings.back().severity = severity;
    }
  }
  return findings;
}

std::optional<Checkup> read_checkup(const json& object) {
  if (object.at("version") != kCheckupVersion) return std::nullopt;
  Checkup checkup{.cluster = object.at("cluster").get<std::string>(),
                  .node = object.at("node").get<std::string>(),
                  .active = unless_null<std::string>(object.at("active")),
                  .reason = object.at("reason").get<std::string>(),
                  .reason_code = object.value("reason_code", ""),
                  .member = object.at("member").get<int>(),
                  .competes = object.at("competes").get<bool>(),
                  .findings = read_findings(object.at("findings")),
                  .counts_bytes = object.value("counts_bytes", false)};
  for (const auto& [key, limit] : kLimitKeys)
    checkup.limits.*limit = read_step_limit(object.value(key, json(0)));
  return checkup;
}

Diagnosis read_diagnosis(const json& object) {
  Diagnosis diagnosis{.successor = unless_null<std::string>(object.at("successor")),
                      .summary = object.at("summary").get<std::string>(),
                      .findings = read_findings(object.at("findings"))};
  for (const json& entry : object.at("outages")) {
    Outage& outage = diagnosis.outages.emplace_back(Outage{entry.at("fault").get<std::string>()});
    for (const json& step : entry.at("steps"))
      outage.steps.push_back({step.at("name").get<std::string>(), read_step_limit(step.at("ms"))});
  }
  if (const json loss = object.value("loss", json()); loss.is_object()) {
    diagnosis.loss = {unless_null<std::int64_t>(loss.at("lag")),
                      unless_null<std::string>(loss.at("unit")).value_or("")};
    if (!loss.at("window_ms").is_null()) diagnosis.loss.window = read_step_limit(loss.at("window_ms"));
  }
  return diagnosis;
}

std::vector<MemberState> read_ensemble_key(const json& cluster) {
  std::vector<MemberState> members;
  for (const json& object : cluster.at("ensemble")) {
    members.push_back(
        {.id = unless_null<int>(object.at("id")).value_or(0),
         .address =
             parse_endpoint(unless_null<std::string>(object.at("address")).value_or("")).value_or(Endpoint{}),
         .mode = object.at("mode").get<std::string>()});
  }
  return members;
}

}  // namespace

std::string encode_checkup(const Checkup& checkup) {
  json object{{"version", kCheckupVersion},
              {"cluster", checkup.cluster},
              {"node", checkup.node},
              {"active", or_null(checkup.active)},
              {"reason", checkup.reason},
              {"member", checkup.member},
              {"competes", checkup.competes},
              {"findings", findings_json(checkup.findings)},
              {"reason_code", checkup.reason_code},
              {"counts_bytes", checkup.counts_bytes}};
  for (const auto& [key, limit] : kLimitKeys) object[key] = to_millis(checkup.limits.*limit);
  return body_text(object);
}

std::optional<Checkup> decode_checkup(std::string_view body) {
  return read_body(body, read_checkup).value_or(std::nullopt);
}

std::string encode_diagnosis(const Diagnosis& diagnosis) {
  json outages = json::array();
  for (const Outage& outage : diagnosis.outages) {
    json steps = json::array();
    for (const Outage::Step& step : outage.steps)
      steps.push_back({{"name", step.name}, {"ms", to_millis(step.limit)}});
    outages.push_back({{"fault", outage.fault}, {"ms", to_millis(outage.total())}, {"steps", steps}});
  }
  return body_text({{"can_fail_over", diagnosis.successor.has_value()},
                    {"successor", or_null(diagnosis.successor)},
                    {"summary", diagnosis.summary},
                    {"findings", findings_json(diagnosis.findings)},
                    {"outages", outages},
                    {"loss", diagnosis.successor ? loss_json(diagnosis.loss) : json()}});
}

std::optional<Diagnosis> decode_diagnosis(std::string_view body) { return read_body(body, read_diagnosis); }

std::string with_ensemble(std::string_view cluster, const std::vector<MemberState>& members) {
  json object = json::parse(cluster);
  json& list = object["ensemble"] = json::array();
  for (const MemberState& member : members) {
    list.push_back({{"id", member.id == 0 ? json() : json(member.id)},
                    {"address", member.address.port == 0 ? json() : json(to_text(member.address))},
                    {"mode", member.mode}});
  }
  return body_text(object);
}

std::vector<MemberState> decode_ensemble(std::string_view body) {
  return read_body(body, read_ensemble_key).value_or(std::vector<MemberState>());
}

}  // namespace tanist::controller
