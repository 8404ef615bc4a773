#include "controller/api/page/page.h"

#include <gmock/gmock.h>

namespace tanist::controller {
namespace {

// With `text` in every place that a user, a hook or another node can fill.
std::string page_with(const std::string& text) {
  const NodeStatus node{.node = text, .address = {text, 1}};
  const HistoryEntry entry{.kind = text,
                           .at = text,
                           .from = text,
                           .to = text + "2",
                           .cause = text,
                           .fencer = text,
                           .evidence = text,
                           .phases = {{text, 5ms}}};
  const StatusSnapshot snapshot{.status = {.cluster = text,
                                           .self = node,
                                           .active = text + "3",
                                           .nodes = {node},
                                           .history = std::make_shared<std::vector<HistoryEntry>>(1, entry)},
                                .forecast = {.absent = {text}}};
  return status_page(snapshot, {.ensemble = {{{1, {text, 1}, false, text}}}},
                     {.summary = text, .findings = {{Severity::warning, text, text, text, text}}}, 0)
      .body;
}

std::string only_markup(std::string page) {
  std::erase_if(page,
                [](char letter) { return std::string_view("<>\"'").find(letter) == std::string::npos; });
  return page;
}

TEST(Page, WhatOthersWroteStaysText) {
  const std::string page = page_with(R"(</title><b title='{}'>"&lt;)");
  EXPECT_EQ(only_markup(page), only_markup(page_with("plain")));
  EXPECT_THAT(page,
              testing::HasSubstr("<h1>&#60;/title&#62;&#60;b title=&#39;{}&#39;&#62;&#34;&#38;lt;</h1>"));
}

}  // namespace
}  // namespace tanist::controller
