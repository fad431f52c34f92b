#include "cuda/choose.h"

namespace poolkit::cuda {

const Choosers* choosers() {
  static constexpr Choosers kChoosers = []<class... Problems>(ChoosersOf<Problems...>) {
    return Choosers{{choose<Problems>}...};
  }(Choosers{});
  return &kChoosers;
}

}  // namespace poolkit::cuda
