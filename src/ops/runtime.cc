#include "poolkit/runtime.h"

#include "cpu/dispatch.h"
#include "cuda/choose.h"

namespace poolkit {

std::string_view version() { return POOLKIT_VERSION_TEXT; }

std::vector<std::string_view> simd_targets() { return cpu::runnable_targets(); }

std::string_view simd_target() { return cpu::current_target().name; }

void set_simd_target(std::string_view name) { cpu::set_current_target(name); }

bool has_cuda() { return cuda::is_built(); }

}  // namespace poolkit
