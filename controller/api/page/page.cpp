#include "controller/api/page/page.h"

#include <algorithm>

#include <fmt/chrono.h>

#include "controller/api/page/html.h"
#include "controller/api/page/page_timeline.h"
#include "page_style.h"
#include "support/secrets.h"

namespace tanist::controller {
namespace {

// Swaps in a fresh copy, unless text is being selected, and says so when there is none to be had.
constexpr std::string_view kRefreshScript = R"(
async function refresh() {
  try {
    const answer = await fetch(location.href, {signal: AbortSignal.timeout(5000)});
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    document.title = fresh.querySelector("title").textContent;
    if (getSelection().isCollapsed) document.querySelector("main").replaceWith(fresh.querySelector("main"));
    document.body.className = "";
  } catch {
    document.body.className = "stale";
  }
  setTimeout(refresh, 1000);
}
setTimeout(refresh, 1000);
)";

std::string grouped_digits(std::optional<std::int64_t> number) {
  if (!number) return "unknown";
  std::string text = std::to_string(*number);
  for (auto place = std::ssize(text) - 3; place > (*number < 0 ? 1 : 0); place -= 3) text.insert(place, ",");
  return text;
}

Html node_html(const NodeStatus& node, const Survey& survey, const Diagnosis& diagnosis) {
  const bool silent = !survey.checkups.contains(node.node);
  const bool well = node.health == healthcheck::State::healthy && !silent;
  const bool active = node.role == Role::active;
  const char* tone = !well ? "problem" : active ? "active" : node.following ? "ok" : "warning";
  Html facts("<dt>health</dt><dd>{}</dd>", silent ? "no answer" : healthcheck::to_text(node.health));
  facts += Html("<dt>position</dt><dd>{}</dd>", grouped_digits(node.position));
  if (!active) facts += Html("<dt>lag</dt><dd>{}</dd>", grouped_digits(node.lag));
  facts += Html("<dt>priority</dt><dd>{}</dd>", node.priority);
  const std::string role = fmt::format("{}{}", silent ? "was " : "", role_word(node.role));
  return Html(R"(<li class="{}"><div class="node {}"><h3>{} <span class="tag">{}{}</span></h3><p>{}</p>)"
              R"(<dl>{}</dl></div></li>)",
              node.following && !silent ? "" : "adrift", tone, node.node, role,
              diagnosis.successor == node.node ? ", next" : "", to_text(node.address), facts);
}

Html topology_html(const StatusSnapshot& snapshot, const Survey& survey, const Diagnosis& diagnosis) {
  const Status& status = snapshot.status;
  Html top(R"(<li><div class="node problem vacant"><h3>{}</h3></div></li>)",
           status.active ? *status.active + " has no session" : "No active is known");
  Html rest;
  for (const NodeStatus& node : status.nodes) {
    if (node.node == status.active) {
      top = node_html(node, survey, diagnosis);
    } else {
      rest += node_html(node, survey, diagnosis);
    }
  }
  for (const std::string& name : snapshot.forecast.absent) {
    if (name == status.active) continue;
    rest += Html(
        R"(<li class="adrift"><div class="node problem vacant"><h3>{} <span class="tag">absent</span></h3>)"
        R"(<p>No session with the ensemble</p></div></li>)",
        name);
  }
  return Html(R"(<ul class="tier">{}</ul><ul class="tier standbys">{}</ul>)", top, rest);
}

Html members_html(const std::vector<MemberState>& members) {
  Html list;
  for (const MemberState& member : members) {
    list += Html(R"(<li class="{}"><b>{}</b> {}</li>)", member.serves() ? "ok" : "problem", member.mode,
                 member.address.port == 0 ? "embedded" : to_text(member.address));
  }
  return Html(R"(<ul class="members">{}</ul>)", list);
}

Html findings_html(const Diagnosis& diagnosis) {
  std::vector<Finding> findings = diagnosis.findings;
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  Html rows;
  for (const Finding& finding : findings) {
    rows += Html(
        R"(<tr class="{0}"><td><span class="tag">{0}</span></td><td>{1}</td><th>{2}</th><td>{3}</td></tr>)",
        severity_word(finding.severity), finding.topic, finding.node, finding.text);
  }
  return Html("<table>{}</table>", rows);
}

Html main_html(const StatusSnapshot& snapshot, const Survey& survey, const Diagnosis& diagnosis,
               std::time_t now) {
  const Status& status = snapshot.status;
  return Html(R"(<main>
<header><h1>{}</h1><p>epoch {} &middot; seen from {} at {} UTC</p>
<nav><a href="cluster">cluster</a> <a href="doctor">doctor</a> <a href="history">history</a>
<a href="metrics">metrics</a></nav></header>
<section class="verdict {}"><h2>{}</h2><p>{}</p></section>
<div class="columns">
<section><h2>Nodes</h2>{}<h2>Ensemble</h2>{}</section>
<section><h2>Checks</h2>{}</section>
</div>
<section><h2>History</h2>{}</section>
</main>)",
              status.cluster, static_cast<std::int64_t>(status.epoch), status.self.node,
              fmt::format("{:%T}", fmt::gmtime(now)), diagnosis.successor ? "ok" : "problem",
              diagnosis.successor ? "Ready to fail over" : "Not ready to fail over", diagnosis.summary,
              topology_html(snapshot, survey, diagnosis), members_html(survey.ensemble.members),
              findings_html(diagnosis),
              status.history ? timeline_html(*status.history) : Html("<p>It has not been read yet.</p>"));
}

}  // namespace

WebResponse status_page(const StatusSnapshot& snapshot, const Survey& survey, const Diagnosis& diagnosis,
                        std::time_t now) {
  const std::string nonce = to_hex(random_bytes(16));
  const Html title("{}: {} &middot; Tanist", snapshot.status.cluster,
                   diagnosis.successor ? "ready" : "not ready");
  return {.body = fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title><link rel="icon" href="data:,"><style>{}</style></head>
<body><aside role="alert">This sidecar does not answer, so the page is out of date.</aside>
{}
<script nonce="{}">{}</script></body></html>
)",
                              title.markup(), kPageStyle,
                              main_html(snapshot, survey, diagnosis, now).markup(), nonce, kRefreshScript),
          .headers = {{"Content-Security-Policy",
                       fmt::format("default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
                                   "script-src 'nonce-{}'; connect-src 'self'",
                                   nonce)}},
          .content_type = "text/html; charset=utf-8"};
}

}  // namespace tanist::controller
