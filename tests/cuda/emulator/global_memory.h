// What the emulator knows about each byte of global memory.
#pragma once

#include "emulator/emulator.h"

namespace poolkit::emulator {

/// Accesses from now on belong to another launch, and no longer race with earlier ones.
void begin_launch();
void record_global(const void* address, size_t size, Access access);

}  // namespace poolkit::emulator
