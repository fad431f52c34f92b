// Where CPU work runs. Kernels know nothing of OpenMP or of any framework's threads: they get an
// Executor, and results do not depend on which.
#pragma once

#include "poolkit/export.h"

namespace poolkit {

/// A slot count and a callback. Default-constructed, it runs everything on the calling thread.
struct Executor {
  using Work = void (*)(void* argument, int slot);

  /// The most threads that a call may use. Each slot has its own part of the workspace.
  int slots = 1;

  /// Calls work(argument, slot) once for each slot in [0, count), where 1 < count <= slots, and
  /// returns when all have finished. The calls need not be concurrent, and they do not throw.
  void (*launch)(void* context, int count, Work work, void* argument) = nullptr;
  void* context = nullptr;
};

/// OpenMP with get_num_threads() slots, or the calling thread in a build without OpenMP.
POOLKIT_API Executor default_executor();

/// Sets the default executor's threads for the whole process, from 1 to kMaxThreads.
POOLKIT_API void set_num_threads(int count);

/// What set_num_threads() chose, or else OpenMP's default. Always 1 in a forked child.
POOLKIT_API int get_num_threads();

}  // namespace poolkit
