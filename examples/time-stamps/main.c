/* A bag fills at 40 g/s. Readings come at uneven times, and the millisecond counter wraps after 3 s. */
#include <stdio.h>

#include "filler.h"

/* Made-up jitter and noise, from 0 to limit - 1. */
static uint32_t scatter(uint32_t limit)
{
    static uint32_t seed = 1u;
    seed = (seed * 1664525u) + 1013904223u;
    return (seed >> 16) % limit;
}

int main(void)
{
    static filler_state_t state;
    static filler_model_t model;
    const filler_params_t params = {250}; /* grams */
    const uint32_t start = UINT32_MAX - 3000u;

    filler_init(&state);
    for (uint32_t elapsed = 0u; elapsed < 7000u; elapsed += 70u + scatter(60u)) {
        const filler_inputs_t inputs = {start + elapsed};
        const filler_sample_t centigrams = (filler_sample_t)((4u * elapsed) + scatter(41u)) - 20;
        filler_result_t result;

        (void)filler_push(&state, &inputs, centigrams);
        if ((filler_solve(&state, &model) == FILLER_OK)
            && (filler_predict(&model, &inputs, &params, &result) == FILLER_OK)
            && (result.time_left != FILLER_TIME_LEFT_NONE)) {
            printf("tick %10lu  %6ld cg  %6ld mg/s  full in %4ld ms\n", (unsigned long)inputs.now,
                   (long)result.weight, (long)result.flow, (long)result.time_left);
        }
    }
    return 0;
}
