#include "cpu/choosers.h"

#include "cpu/dispatch.h"

namespace poolkit::cpu::POOLKIT_TARGET {
namespace {

template <class... Problems>
constexpr Choosers overloads_for(std::tuple<Chooser<Problems>...> /*signatures*/) {
  return {static_cast<Chooser<Problems>>(choose)...};
}

}  // namespace

extern const Choosers kChoosers;
constinit const Choosers kChoosers = overloads_for(Choosers{});

}  // namespace poolkit::cpu::POOLKIT_TARGET
