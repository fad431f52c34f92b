#include "geometry/choosers.h"

#include "cpu/choose.h"

namespace poolkit::cpu::POOLKIT_TARGET {

extern const Choosers kChoosers;
constinit const Choosers kChoosers = []<class... Problems>(ChoosersOf<Problems...>) {
  return Choosers{{choose<Problems>}...};
}(Choosers{});

}  // namespace poolkit::cpu::POOLKIT_TARGET
