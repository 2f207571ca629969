/* The DWT's cycle counter, on M3 and later. It is left running and never cleared, as others may use it. */
#include "mcufit_loop.h"

#define CPUID MCUFIT_REGISTER(0xE000ED00u)
#define DEMCR MCUFIT_REGISTER(0xE000EDFCu)
#define DWT_CTRL MCUFIT_REGISTER(0xE0001000u)
#define DWT_CYCCNT MCUFIT_REGISTER(0xE0001004u)
#define DWT_LAR MCUFIT_REGISTER(0xE0001FB0u)
#define CPUID_PART 0xFFF0u
#define PART_CORTEX_M7 0xC270u
#define DEMCR_TRCENA (1u << 24)
#define CTRL_CYCCNTENA (1u << 0)

static uint32_t started;

void mcufit_counter_start(void)
{
    DEMCR |= DEMCR_TRCENA; /* every time, as a debugger clears it on leaving */
    if ((CPUID & CPUID_PART) == PART_CORTEX_M7) {
        DWT_LAR = 0xC5ACCE55u; /* only this core's DWT is locked */
    }
    DWT_CTRL |= CTRL_CYCCNTENA;
    started = DWT_CYCCNT;
}

uint32_t mcufit_counter_stop(void)
{
    return DWT_CYCCNT - started;
}
