/* SysTick, for M0+ parts. This takes it over. It has 24 bits, and a longer call is not timed. */
#include "mcufit_loop.h"

#define SYST_CSR MCUFIT_REGISTER(0xE000E010u)
#define SYST_RVR MCUFIT_REGISTER(0xE000E014u)
#define SYST_CVR MCUFIT_REGISTER(0xE000E018u)
#define CSR_ENABLE_ON_CORE_CLOCK 5u
#define CSR_COUNTFLAG (1u << 16)
#define TOP 0xFFFFFFu

void mcufit_counter_start(void)
{
    SYST_RVR = TOP;
    SYST_CSR = CSR_ENABLE_ON_CORE_CLOCK;
    SYST_CVR = 0; /* clears COUNTFLAG too */
}

uint32_t mcufit_counter_stop(void)
{
    const uint32_t left = SYST_CVR;
    return ((SYST_CSR & CSR_COUNTFLAG) != 0u) ? MCUFIT_NO_CYCLES : ((0u - left) & TOP);
}
