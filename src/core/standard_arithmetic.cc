#include "core/standard_arithmetic.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace poolkit {

#ifdef __x86_64__
// <cfenv> would also save the x87 unit, which we never use, at a tenth of a tiny call's time.
StandardArithmetic::StandardArithmetic() : saved_(_mm_getcsr()) { _mm_setcsr(_MM_MASK_MASK); }
StandardArithmetic::~StandardArithmetic() { _mm_setcsr(saved_); }
bool StandardArithmetic::met_invalid() { return (_mm_getcsr() & _MM_EXCEPT_INVALID) != 0; }
void StandardArithmetic::raise_invalid() { _mm_setcsr(_mm_getcsr() | _MM_EXCEPT_INVALID); }
#else
StandardArithmetic::StandardArithmetic() {
  std::fegetenv(&saved_);
  std::fesetenv(FE_DFL_ENV);
}
StandardArithmetic::~StandardArithmetic() { std::fesetenv(&saved_); }
bool StandardArithmetic::met_invalid() { return std::fetestexcept(FE_INVALID) != 0; }
void StandardArithmetic::raise_invalid() { std::feraiseexcept(FE_INVALID); }
#endif

}  // namespace poolkit
