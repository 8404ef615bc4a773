#pragma once

#include <optional>

#include "controller/failover/facts/facts.h"

// To follow an active is to let it overwrite our data, by a resync, a rewind or a clone. Every follow passes
// judge_erasure() first. An operator's `reinit` is judged in maintenance_runner.cpp.
namespace tanist::controller {

// Why the server at service.address may be another application's. Nothing at all is done to such a server.
std::optional<Reason> doubt_about_service(const Facts& facts);
// Why its data may not be this cluster's. Such a node neither follows nor competes.
std::optional<Reason> doubt_about_data(const Facts& facts);
// Why a node that was promoted may no longer hold what it did, as a clause.
std::optional<std::string> doubt_about_active(const Facts& facts, const Breadcrumb& active);

enum class Saving {
  needless,     // The active holds all that this node does.
  if_possible,  // The rest is ours, and was never guaranteed.
  required,     // Nothing ties it to this cluster's history but the server that holds it.
};

struct Erasure {
  std::optional<Reason> refusal;
  Saving saving{};
};

// `found` is what answers at the active's address, where the preset can tell.
Erasure judge_erasure(const Facts& facts, const Breadcrumb& active, const Sighting* found);

// Why what answers at an active's address is not that active, as a clause.
std::optional<std::string> mismatch(const Sighting& found, const Breadcrumb& active);

}  // namespace tanist::controller
