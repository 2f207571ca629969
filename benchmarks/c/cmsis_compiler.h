/* The few macros of CMSIS-Core that CMSIS-DSP needs, on top of the compiler's own intrinsics. */
#ifndef CMSIS_COMPILER_H
#define CMSIS_COMPILER_H

#include <stdint.h>

#define __STATIC_INLINE      static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __ALIGNED(bytes)     __attribute__((aligned(bytes)))
#define __RESTRICT           __restrict
#define __WEAK               __attribute__((weak))
#define __ASM                __asm__
#define __CLZ(value)         ((uint8_t)((value) == 0u ? 32 : __builtin_clz(value)))

#if defined(__ARM_FEATURE_SAT)
#include <arm_acle.h>
#define __SSAT(value, bits) __ssat(value, bits)
#define __USAT(value, bits) __usat(value, bits)
#else
__STATIC_FORCEINLINE int32_t clamped(int32_t value, int32_t low, int32_t high)
{
    return value > high ? high : value < low ? low : value;
}
#define __SSAT(value, bits) clamped(value, -1 - (int32_t)((1u << ((bits) - 1)) - 1u), (int32_t)((1u << ((bits) - 1)) - 1u))
#define __USAT(value, bits) ((uint32_t)clamped(value, 0, (int32_t)((1u << (bits)) - 1u)))
#endif

#if defined(__ARM_FEATURE_DSP)
#define __SMUAD(a, b)       __smuad(a, b)
#define __SMLALD(a, b, sum) __smlald(a, b, sum)
#define __SMLALDX(a, b, sum) __smlaldx(a, b, sum)
#define __PKHBT(a, b, bits) (((uint32_t)(a) & 0xFFFFu) | (((uint32_t)(b) << (bits)) & 0xFFFF0000u))
#define __QSUB16(a, b)      __qsub16(a, b)
#define __QADD(a, b)        __qadd(a, b)
#define __QSUB(a, b)        __qsub(a, b)
#endif

#endif
