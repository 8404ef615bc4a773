#include "coordination/zab/membership.h"

#include <utility>

namespace tanist::zab {

void write_member_set(ByteWriter& out, const MemberSet& set) {
  for (std::size_t byte = 0; byte < kMemberSetBytes; ++byte)
    out.u8(static_cast<std::uint8_t>((set >> 8 * byte & MemberSet(0xff)).to_ulong()));
}

MemberSet read_member_set(ByteReader& in) {
  MemberSet set;
  for (std::size_t byte = 0; byte < kMemberSetBytes; ++byte) {
    if (const std::uint8_t bits = in.u8(); bits != 0) set |= MemberSet(bits) << 8 * byte;
  }
  return set;
}

void write_membership(ByteWriter& out, const MembershipPtr& membership) {
  out.boolean(membership != nullptr);
  if (!membership) return;
  out.u64(membership->version.bits());
  write_member_set(out, membership->voters);
  write_member_set(out, membership->observers);
  out.buffer(membership->addresses);
}

MembershipPtr read_membership(ByteReader& in) {
  if (!in.boolean()) return nullptr;
  Membership found{Zxid::from_bits(in.u64()), read_member_set(in), read_member_set(in),
                   std::string(in.buffer())};
  if (!found.logged() || found.voters.none() || found.includes(kNobody) ||
      (found.voters & found.observers).any() || found.addresses.size() > kMaxAddressesBytes) {
    in.fail();
  }
  return std::make_shared<const Membership>(std::move(found));
}

}  // namespace tanist::zab
