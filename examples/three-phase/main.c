/* Three phasors from one circular DMA buffer, with one kernel and no copy. */
#include <math.h>
#include <stdio.h>

#include "phasor.h"

#define FRAMES 48u /* more than a window, so that the DMA can go on writing */
#define SKEW_SECONDS 10e-6 /* from one channel's conversion to the next */
#define TURN 6.283185307179586

static phasor_sample_t dma[FRAMES * PHASOR_STRIDE];

/* Stands in for the converter: 230, 225 and 235 V, 120 degrees apart. Returns the next frame to be written. */
static size_t convert(size_t frames)
{
    static const double volts[] = {230, 225, 235};
    for (size_t frame = 0; frame < frames; frame++) {
        for (unsigned channel = 0; channel < 3; channel++) {
            const double t = (double)frame / 1600 + channel * SKEW_SECONDS;
            const double value = sqrt(2) * volts[channel] * cos(TURN * (50 * t - channel / 3.0));
            dma[frame % FRAMES * PHASOR_STRIDE + channel] = (phasor_sample_t)lround(2048 + value / 0.2);
        }
    }
    return frames % FRAMES;
}

int main(void)
{
    const size_t oldest = (convert(107) + FRAMES - PHASOR_SAMPLES) % FRAMES;
    phasor_params_t params = {0, 0u};
    phasor_result_t phase;

    if (phasor_fit_ring(dma, FRAMES, oldest, &params, &phase) != PHASOR_OK || phase.angle == PHASOR_ANGLE_NONE) {
        return 1; /* a dead phase has no angle */
    }
    params.reference = (int16_t)phase.angle;
    for (params.channel = 0u; params.channel < 3u; params.channel++) {
        if (phasor_fit_ring(&dma[params.channel], FRAMES, oldest, &params, &phase) != PHASOR_OK ||
            phase.lead == PHASOR_LEAD_NONE) {
            return 1;
        }
        printf("%c: %.2f V at %.2f deg\n", "ABC"[params.channel], phase.volts * PHASOR_VOLTS_SCALE,
               phase.lead * PHASOR_LEAD_SCALE);
    }
    return 0;
}
