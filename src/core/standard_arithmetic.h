// Keeps results apart from the caller's floating-point state, and that state apart from our work.
#pragma once

#include <cfenv>

namespace poolkit {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. The modes and
/// the flags that it found come back with its end. Compilers move arithmetic past a change of that
/// state but not past a call that they cannot see into, so nothing here is inline.
class StandardArithmetic {
 public:
  StandardArithmetic();
  ~StandardArithmetic();
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;

  /// Whether an operation has been invalid since this thread's latest instance was made.
  static bool met_invalid();
  /// Makes that true, on behalf of another thread.
  static void raise_invalid();

 private:
#ifdef __x86_64__
  unsigned saved_;
#else
  std::fenv_t saved_;
#endif
};

}  // namespace poolkit
