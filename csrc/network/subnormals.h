/* Subnormal numbers, on which x86 is a hundred times slower. The moments of an idle weight decay
 * into them, and the output of a saturated unit times a small weight is one. */
#pragma once

#include "core/simd.h"

/* Has the calling thread treat them as 0, and returns the mode to restore. */
INLINE unsigned flush_subnormals(void)
{
#ifdef X86
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    return mode;
#else
    return 0;
#endif
}

INLINE void restore_subnormals(unsigned mode)
{
#ifdef X86
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}
