#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "controller/model/positions.h"
#include "controller/model/reason.h"
#include "controller/model/records.h"

namespace tanist::controller {

struct RankingRules {
  std::int64_t max_lag = 0;
  bool counts_bytes = false;
  bool paused = false;
};

// Who may be promoted and who is best, judged by data and never by epoch.
class Ranking {
 public:
  // `wish` is an operator's open request, if any. The arguments must outlive the ranking.
  Ranking(const Term& history, std::vector<const MemberRecord*> members, RankingRules rules,
          const HandoverRecord* wish);

  // Why its priority or its data rules this member out. Data that falls short is no objection once no
  // other node, here or away, can hold more.
  [[nodiscard]] std::optional<Reason> objection(const MemberRecord& member) const;
  // Under synchronous replication, why the answers to that poll do not prove that it holds every commit.
  [[nodiscard]] std::optional<Reason> doubt(const MemberRecord& member, const std::string& poll) const;
  [[nodiscard]] bool eligible(const MemberRecord& member) const {
    return member.willing && !objection(member);
  }
  // Whether an operator has named this member, whatever data that costs.
  [[nodiscard]] bool forced(const MemberRecord& member) const;
  // The same, or has left the choice open.
  [[nodiscard]] bool excused(const MemberRecord& member) const;

  // Greater is better: fresher data, then better health, then higher priority.
  [[nodiscard]] std::strong_ordering merit(const MemberRecord& left, const MemberRecord& right) const;
  // The order in which members go for the lock. Unlike merit, it has no ties.
  [[nodiscard]] bool goes_before(const MemberRecord& left, const MemberRecord& right) const;

  [[nodiscard]] bool whole_roster_present() const;
  // How much of the cluster's history it holds, by its position or else by its log of every write.
  [[nodiscard]] std::optional<std::int64_t> estimate(const MemberRecord& member) const;

 private:
  [[nodiscard]] std::optional<Reason> deficiency(const MemberRecord& member) const;
  [[nodiscard]] std::optional<std::string> who_may_hold_more(const MemberRecord& member) const;
  [[nodiscard]] bool may_hold_more(const MemberRecord& other, const MemberRecord& member) const;
  [[nodiscard]] bool holds_all(const MemberRecord& member) const;
  [[nodiscard]] std::optional<std::int64_t> standing(const MemberRecord& member) const;
  [[nodiscard]] std::optional<std::int64_t> unrecorded_writes(const MemberRecord& member) const;
  [[nodiscard]] bool is_on_last_promotion(const MemberRecord& member) const;
  [[nodiscard]] bool would_overwrite_logs(const MemberRecord& member) const;
  [[nodiscard]] bool all_blank() const;

  const Term& history_;
  std::vector<const MemberRecord*> members_;
  RankingRules rules_;
  const HandoverRecord* override_;
};

}  // namespace tanist::controller
