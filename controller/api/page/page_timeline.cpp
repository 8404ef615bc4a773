#include "controller/api/page/page_timeline.h"

#include <algorithm>
#include <array>
#include <span>

namespace tanist::controller {
namespace {

constexpr std::size_t kEntriesShown = 12;

// page.css has a colour for each place in this list, and one more for any other phase.
constexpr std::array<std::string_view, 7> kColouredPhases{"claim", "wait",  "drain",  "demote",
                                                          "fence", "elect", "promote"};

std::ptrdiff_t colour_of(const TimedPhase& phase) {
  return std::ranges::find(kColouredPhases, phase.name) - kColouredPhases.begin();
}

std::int64_t total_millis(const HistoryEntry& entry) {
  std::int64_t total = 0;
  for (const TimedPhase& phase : entry.phases) total += to_millis(phase.spent);
  return total;
}

Html phases_html(const HistoryEntry& entry, std::int64_t longest) {
  if (entry.phases.empty()) return {};
  Html bar;
  Html legend;
  for (const TimedPhase& phase : entry.phases) {
    const std::int64_t millis = to_millis(phase.spent);
    bar += Html(R"(<i class="phase{}" style="flex-grow:{}"></i>)", colour_of(phase), millis);
    legend +=
        Html(R"(<span><i class="phase{}"></i>{} {}&nbsp;ms</span>)", colour_of(phase), phase.name, millis);
  }
  return Html(R"(<div class="scale"><div class="bar" style="width:{}%">{}</div><b>{}&nbsp;ms</b></div>)"
              R"(<div class="legend">{}</div>)",
              total_millis(entry) * 85 / longest, bar, total_millis(entry), legend);
}

Html entry_html(const HistoryEntry& entry, std::int64_t longest) {
  const bool moved = entry.from && entry.to && entry.from != entry.to;
  const Html nodes = moved ? Html("{} &rarr; {}", *entry.from, *entry.to)
                           : Html("{}", entry.to.value_or(entry.from.value_or("")));
  Html facts("Cause: {}.", entry.cause);
  if (entry.fencer) facts += Html(" Fenced by {}: {}.", *entry.fencer, entry.evidence.value_or(""));
  if (const auto left = left_behind_text(entry)) facts += Html(" Left behind: {}.", *left);
  return Html(R"(<li><div class="when">{}<br>epoch {}</div><div><h3><span class="tag">{}</span> {}</h3>)"
              R"({}<p>{}</p></div></li>)",
              entry.at, static_cast<std::int64_t>(entry.epoch), entry.kind, nodes,
              phases_html(entry, longest), facts);
}

}  // namespace

Html timeline_html(const std::vector<HistoryEntry>& history) {
  if (history.empty()) return Html("<p>Nothing has happened yet.</p>");
  const auto shown = std::span(history).last(std::min(history.size(), kEntriesShown));
  std::int64_t longest = 1;
  for (const HistoryEntry& entry : shown) longest = std::max(longest, total_millis(entry));
  Html items;
  for (std::size_t index = shown.size(); index-- > 0;) items += entry_html(shown[index], longest);
  Html list(R"(<ol class="timeline">{}</ol>)", items);
  if (shown.size() < history.size())
    list += Html(R"(<p><a href="history">{} earlier</a></p>)", history.size() - shown.size());
  return list;
}

}  // namespace tanist::controller
