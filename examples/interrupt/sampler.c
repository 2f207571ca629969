/* One stream, pushed in an interrupt and read in the main loop. */
#include "sampler.h"

static level_state_t state; /* all zeros: empty */

void sampler_on_reading(level_sample_t counts)
{
    (void)level_push(&state, counts); /* level_read reports a bad sample too */
}

/* A push in the middle of a read would mix two windows. A line's read is short, so mask around all of it. */
level_status_t sampler_read(level_result_t *result)
{
    const uint32_t before = interrupts_off();
    const level_status_t status = level_read(&state, result);
    interrupts_restore(before);
    return status;
}

#if defined(__ARM_ARCH_PROFILE) && (__ARM_ARCH_PROFILE == 'M')
/* The memory clobbers keep the compiler from moving the read outside, so the state need not be volatile. */
uint32_t interrupts_off(void)
{
    uint32_t before;
    __asm__ volatile("mrs %0, primask\n\tcpsid i" : "=r"(before) : : "memory");
    return before;
}

void interrupts_restore(uint32_t before)
{
    __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
}
#endif
