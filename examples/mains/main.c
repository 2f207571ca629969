/* RMS, fundamental power and frequency of distorted mains off 50 Hz, with and without the drift terms. */
#include <math.h>
#include <stdio.h>

#include "fixed.h"
#include "tracking.h"

#define TURN 6.283185307179586
#define VOLTAGE 1800.0 /* peaks of the fundamentals, in counts */
#define CURRENT 1200.0
#define LAG 0.6

static void note(double *worst, double value, double truth)
{
    *worst = fmax(*worst, 100 * fabs(value / truth - 1));
}

int main(void)
{
    printf("| Mains | RMS, fixed | RMS, tracking | Power, fixed | Power, tracking | Frequency, tracking |\n");
    printf("|---|---|---|---|---|---|\n");
    for (double hertz = 49.5; hertz <= 50.5; hertz += 0.25) {
        const double rms = VOLTAGE / sqrt(2), power = VOLTAGE * CURRENT * cos(LAG) / 2;
        double worst[5] = {0};

        for (int degrees = 0; degrees < 360; degrees += 5) {
            int16_t frames[FIXED_SAMPLES * FIXED_STRIDE];
            fixed_result_t fixed[2];
            tracking_result_t tracking[2];

            for (int i = 0; i < FIXED_SAMPLES; i++) {
                const double angle = TURN * (hertz * i / 1200 + degrees / 360.0);
                frames[2 * i] = (int16_t)lround(VOLTAGE * (cos(angle) + 0.03 * cos(5 * angle)));
                frames[2 * i + 1] = (int16_t)lround(CURRENT * (cos(angle - LAG) + 0.1 * cos(3 * angle)));
            }
            /* The voltage first. Its phasor then goes into the fit of the current, which gives the power. */
            fixed_params_t fixed_voltage = {0, 0};
            tracking_params_t tracking_voltage = {0, 0};
            for (int channel = 0; channel < 2; channel++) {
                if (fixed_fit(&frames[channel], &fixed_voltage, &fixed[channel]) != FIXED_OK ||
                    tracking_fit(&frames[channel], &tracking_voltage, &tracking[channel]) != TRACKING_OK) {
                    return 1;
                }
                fixed_voltage = (fixed_params_t){fixed[0].cosine, fixed[0].sine};
                tracking_voltage = (tracking_params_t){tracking[0].cosine, tracking[0].sine};
            }
            note(&worst[0], fixed[0].size * FIXED_SIZE_SCALE, rms);
            note(&worst[1], tracking[0].size * TRACKING_SIZE_SCALE, rms);
            note(&worst[2], fixed[1].power * FIXED_POWER_SCALE, power);
            note(&worst[3], tracking[1].power * TRACKING_POWER_SCALE, power);
            worst[4] = fmax(worst[4], 1000 * fabs(tracking[0].hertz * TRACKING_HERTZ_SCALE - hertz));
        }
        printf("| %.2f Hz | %.3f %% | %.3f %% | %.3f %% | %.3f %% | %.1f mHz |\n", hertz, worst[0], worst[1],
               worst[2], worst[3], worst[4]);
    }
    return 0;
}
