#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "controller/failover/step/step.h"
#include "controller/model/records.h"
#include "coordination/client/standing_read.h"

namespace tanist::controller {

// A copy of one znode, kept up to date by a watch.
class WatchedZnode {
 public:
  WatchedZnode(const WatchedZnode&) = delete;
  WatchedZnode& operator=(const WatchedZnode&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] const wire::Stat& stat() const { return stat_; }
  [[nodiscard]] std::int32_t version() const { return stat_.version; }
  // When this node first saw the present version, or the absence.
  [[nodiscard]] Instant seen_at() const { return seen_at_; }
  [[nodiscard]] bool current() const { return read_.current(); }

  void invalidate() { read_.invalidate(); }
  // Takes an answer if there is one, and returns its error unless the znode was read or is absent.
  wire::Error collect(Step& step);
  void refresh(Step& step);

 protected:
  explicit WatchedZnode(std::string path) : path_(std::move(path)) {}
  ~WatchedZnode() = default;

 private:
  virtual void parse(const std::optional<std::string>& data) = 0;
  void store(Instant now, bool exists, const wire::Reply& reply);

  std::string path_;
  client::StandingRead read_{client::StandingRead::Of::data_or_creation};
  Pending<wire::Reply> reply_;
  bool exists_ = false;
  std::string data_;
  wire::Stat stat_;
  Instant seen_at_ = Instant::min();
};

template <typename Record>
class Watched final : public WatchedZnode {  // NOLINT(cppcoreguidelines-virtual-class-destructor)
 public:
  explicit Watched(std::string path) : WatchedZnode(std::move(path)) {}

  [[nodiscard]] const std::optional<Record>& record() const { return record_; }
  [[nodiscard]] bool unreadable() const { return exists() && !record_; }
  // Unreadable, and not merely empty as one is that somebody made by hand.
  [[nodiscard]] bool damaged() const { return unreadable() && stat().data_length > 0; }

 private:
  void parse(const std::optional<std::string>& data) override {
    record_ = data ? decode<Record>(*data) : std::nullopt;
  }

  std::optional<Record> record_;
};

}  // namespace tanist::controller
