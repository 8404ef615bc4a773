#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controller/doctor/diagnosis.h"

// The JSON of /checkup and /doctor, by the rules of bodies.h.
namespace tanist::controller {

std::string encode_checkup(const Checkup& checkup);
std::optional<Checkup> decode_checkup(std::string_view body);

std::string encode_diagnosis(const Diagnosis& diagnosis);
std::optional<Diagnosis> decode_diagnosis(std::string_view body);

// Adds the key `ensemble` to a body of /cluster.
std::string with_ensemble(std::string_view cluster, const std::vector<MemberState>& members);
// Empty when the body has none.
std::vector<MemberState> decode_ensemble(std::string_view body);

}  // namespace tanist::controller
