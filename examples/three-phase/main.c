/* Three phasors from one circular DMA buffer, with one kernel and no copy. */
#include <math.h>
#include <stdio.h>

#include "phasor.h"

#define FRAMES 48u /* more than a window, so that the DMA can go on writing */
#define SKEW_SECONDS 10e-6 /* from one channel's conversion to the next */
#define TURN 6.283185307179586

static phasor_sample_t dma[FRAMES * PHASOR_STRIDE];

/* How far a channel is ahead of A, in (-180, 180] degrees. One that is converted later seems to lead. */
static int32_t lead(const phasor_result_t *phases, int32_t channel)
{
    const int32_t turn = PHASOR_ANGLE_FROM(360.0);
    const int32_t skew = channel * PHASOR_ANGLE_FROM(360.0 * 50.0 * SKEW_SECONDS);
    const int32_t angle = (phases[channel].angle - phases[0].angle - skew + 2 * turn) % turn;
    return (angle > turn / 2) ? angle - turn : angle;
}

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
    phasor_result_t phases[3];

    for (int32_t channel = 0; channel < 3; channel++) {
        phasor_result_t *phase = &phases[channel];
        if (phasor_fit_ring(&dma[channel], FRAMES, oldest, phase) != PHASOR_OK || phase->angle == PHASOR_ANGLE_NONE) {
            return 1; /* a dead phase has no angle */
        }
        printf("%c: %.2f V at %.2f deg\n", "ABC"[channel], phase->volts * PHASOR_VOLTS_SCALE,
               lead(phases, channel) * PHASOR_ANGLE_SCALE);
    }
    return 0;
}
