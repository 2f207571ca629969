/* The fit beside a plain one-cycle DFT, over three cycles of a fully offset fault current. */
#include <math.h>
#include <stdio.h>

#include "relay.h"

#define TURN 6.283185307179586
#define PEAK 900.0

static double dft(const relay_sample_t *samples)
{
    double cosine = 0, sine = 0;
    for (int i = 0; i < RELAY_SAMPLES; i++) {
        cosine += samples[i] * cos(TURN * i / RELAY_SAMPLES);
        sine += samples[i] * sin(TURN * i / RELAY_SAMPLES);
    }
    return hypot(cosine, sine) * 2 / RELAY_SAMPLES;
}

int main(void)
{
    printf("| Offset's time constant | Worst error of the DFT | Of the fit |\n|---|---|---|\n");
    for (int milliseconds = 15; milliseconds <= 120; milliseconds *= 2) {
        relay_sample_t current[3 * RELAY_SAMPLES];
        double plain = 0, fitted = 0;

        for (int i = 0; i < 3 * RELAY_SAMPLES; i++) {
            const double t = i / 1440.0;
            current[i] = (relay_sample_t)lround(PEAK * (exp(-1000 * t / milliseconds) - cos(TURN * 60 * t)));
        }
        for (int first = 0; first <= 2 * RELAY_SAMPLES; first++) {
            relay_result_t result;
            if (relay_fit(&current[first], &result) != RELAY_OK) {
                return 1;
            }
            plain = fmax(plain, fabs(dft(&current[first]) / PEAK - 1));
            fitted = fmax(fitted, fabs(result.amplitude * RELAY_AMPLITUDE_SCALE / PEAK - 1));
        }
        printf("| %d ms | %.2f %% | %.2f %% |\n", milliseconds, 100 * plain, 100 * fitted);
    }
    return 0;
}
