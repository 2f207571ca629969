/* Three phases from one circular DMA buffer, in one call. */
#include <math.h>
#include <stdio.h>

#include "phases.h"

#define FRAMES 48u /* more than a window, so that the DMA can go on writing */
#define SKEW_SECONDS 10e-6 /* from one channel's conversion to the next */
#define TURN 6.283185307179586

static phases_sample_t dma[FRAMES * PHASES_STRIDE];

/* Stands in for the converter: 230, 225 and 235 V, 120 degrees apart. Returns the next frame to be written. */
static size_t convert(size_t frames)
{
    static const double volts[] = {230, 225, 235};
    for (size_t frame = 0; frame < frames; frame++) {
        for (unsigned channel = 0; channel < PHASES_SIGNALS; channel++) {
            const double t = (double)frame / 1600 + channel * SKEW_SECONDS;
            const double value = sqrt(2) * volts[channel] * cos(TURN * (50 * t - channel / 3.0));
            dma[frame % FRAMES * PHASES_STRIDE + channel] = (phases_sample_t)lround(2048 + value / 0.2);
        }
    }
    return frames % FRAMES;
}

int main(void)
{
    const size_t oldest = (convert(107) + FRAMES - PHASES_SAMPLES) % FRAMES;
    phases_result_t mains;

    if (phases_fit_ring(dma, FRAMES, oldest, &mains) != PHASES_OK) {
        return 1;
    }
    printf("A: %.2f V, B: %.2f V, C: %.2f V\n", mains.a * PHASES_A_SCALE, mains.b * PHASES_B_SCALE,
           mains.c * PHASES_C_SCALE);
    if (mains.b_lag == PHASES_B_LAG_NONE || mains.c_lag == PHASES_C_LAG_NONE ||
        mains.unbalance == PHASES_UNBALANCE_NONE) {
        return 1; /* a dead phase has no angle */
    }
    printf("B lags A by %.2f deg and C by %.2f deg; the unbalance is %.2f %%\n", mains.b_lag * PHASES_B_LAG_SCALE,
           mains.c_lag * PHASES_C_LAG_SCALE, mains.unbalance * PHASES_UNBALANCE_SCALE);
    return 0;
}
