/* A scale tares an empty bag, and then pours 250 g into it, while it is knocked and loses readings. */
#include <stdio.h>

#include "scale.h"

#define TARGET_GRAMS 250.0
#define FALL_SAMPLES 20 /* what is in the air when the valve shuts takes 0.25 s to land */

/* ---- A made-up machine ---- */

static int32_t milligrams;  /* in the bag */
static int32_t shut_at = -1; /* the sample at which the valve was shut */

/* From -limit to limit. */
static int32_t scatter(uint32_t limit)
{
    static uint32_t seed = 1u;
    seed = (seed * 1664525u) + 1013904223u;
    return (int32_t)((seed >> 16) % ((2u * limit) + 1u)) - (int32_t)limit;
}

/* The valve opens after a second, and gives 40 g/s. A count is 1.25 mg. */
static scale_sample_t reading(int32_t sample)
{
    if ((sample > 80) && ((shut_at < 0) || (sample <= (shut_at + FALL_SAMPLES)))) {
        milligrams += 500;
    }
    if ((sample % 47) == 46) {
        return -1;
    }
    const int32_t knock = ((sample % 61) >= 59) ? 40000 : 0; /* 50 g, for two samples */
    return 812345 + ((milligrams * 4) / 5) + knock + scatter(300u);
}

/* ---- Its firmware ---- */

int main(void)
{
    static scale_state_t state;
    scale_params_t params = {0, 1250000}; /* the gain is this unit's, from its calibration */
    scale_result_t result = {0, 0, 0, 0};

    scale_init(&state);
    for (int32_t sample = 0; sample <= 720; sample++) {
        (void)scale_push(&state, reading(sample)); /* a lost reading keeps its place in time */
        if (scale_read(&state, &params, &result) != SCALE_OK) {
            continue;
        }
        if (sample == 70) {
            params.tare = result.counts;
        }
        /* Both fields count thousandths, and the flow goes on for a quarter of a second. */
        if ((sample > 70) && (shut_at < 0) && ((result.grams + (result.flow / 4)) >= SCALE_GRAMS_FROM(TARGET_GRAMS))) {
            shut_at = sample;
        }
        if ((sample >= 120) && ((sample % 40) == 0)) {
            printf("%4.1f s  %8.3f g  %7.3f g/s  %d left out\n", sample / 80.0, result.grams * SCALE_GRAMS_SCALE,
                   result.flow * SCALE_FLOW_SCALE, (int)result.left_out);
        }
    }
    printf("The bag holds %.1f g, and the scale shows %.2f g.\n", milligrams / 1000.0, result.grams * SCALE_GRAMS_SCALE);
    return 0;
}
