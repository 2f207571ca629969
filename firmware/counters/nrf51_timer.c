/* The nRF51 has neither DWT nor SysTick. Its one 32-bit timer, TIMER0, runs at the core's 16 MHz. */
#include "mcufit_loop.h"

#define TASKS_START MCUFIT_REGISTER(0x40008000u)
#define TASKS_STOP MCUFIT_REGISTER(0x40008004u)
#define TASKS_CLEAR MCUFIT_REGISTER(0x4000800Cu)
#define TASKS_CAPTURE0 MCUFIT_REGISTER(0x40008040u)
#define MODE MCUFIT_REGISTER(0x40008504u)
#define BITMODE MCUFIT_REGISTER(0x40008508u)
#define PRESCALER MCUFIT_REGISTER(0x40008510u)
#define CC0 MCUFIT_REGISTER(0x40008540u)
#define MODE_TIMER 0u
#define BITMODE_32 3u

void mcufit_counter_start(void)
{
    TASKS_STOP = 1; /* it may be configured only while stopped */
    MODE = MODE_TIMER;
    BITMODE = BITMODE_32;
    PRESCALER = 0;
    TASKS_CLEAR = 1;
    TASKS_START = 1;
}

uint32_t mcufit_counter_stop(void)
{
    TASKS_CAPTURE0 = 1;
    return CC0;
}
