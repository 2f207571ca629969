/* For a board with no cycle counter. */
#include "mcufit_loop.h"

void mcufit_counter_start(void)
{
}

uint32_t mcufit_counter_stop(void)
{
    return MCUFIT_NO_CYCLES;
}
