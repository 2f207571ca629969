#ifndef SAMPLER_H
#define SAMPLER_H

#include "level.h"

/* From the converter's interrupt. */
void sampler_on_reading(level_sample_t counts);

/* From the main loop. */
level_status_t sampler_read(level_result_t *result);

/* sampler.c has these for Cortex-M, and main.c for a PC. */
uint32_t interrupts_off(void);
void interrupts_restore(uint32_t before);

#endif
