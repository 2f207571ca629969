/* A bench for the meter. It stands in for the mains and the converter, and is the only part that uses floats. */
#include <math.h>
#include <stdio.h>

#include "meter.h"

#define TURN 6.283185307179586

static meter_t meter;

/* One window of mains, with 3 % of fifth harmonic in the voltage and 30 % of third in the current. */
static void supply(double hertz, double volts, double amps, double lag)
{
    static double angle;
    energy_sample_t frames[2 * ENERGY_SAMPLES];

    for (int k = 0; k < 2 * (int)ENERGY_SAMPLES; k += 2) {
        frames[k] = (energy_sample_t)lround(sqrt(2) * volts / 0.2 * (cos(angle) + 0.03 * cos(5 * angle)));
        frames[k + 1] = (energy_sample_t)lround(sqrt(2) * amps / 0.04 * (cos(angle - lag) + 0.3 * cos(3 * angle)));
        angle = fmod(angle + TURN * hertz / 2400, TURN);
    }
    meter_measure(&meter, frames);
    meter_count(&meter);
}

static void show(const char *event, int windows, double hertz, double volts, double amps)
{
    while (windows-- > 0) {
        const energy_result_t *now = &meter.now;
        char hz[16] = "none", factor[16] = "none";

        supply(hertz, volts, amps, 0.6);
        if (now->hz != ENERGY_HZ_NONE) {
            snprintf(hz, sizeof hz, "%.3f", now->hz * ENERGY_HZ_SCALE);
        }
        if (now->power_factor != ENERGY_POWER_FACTOR_NONE) {
            snprintf(factor, sizeof factor, "%.4f", now->power_factor * ENERGY_POWER_FACTOR_SCALE);
        }
        printf("| %s | %s | %.2f | %.3f | %.1f | %.1f | %s |\n", event, hz, now->volts * ENERGY_VOLTS_SCALE,
               now->amps * ENERGY_AMPS_SCALE, now->watts * ENERGY_WATTS_SCALE, now->vars * ENERGY_VARS_SCALE, factor);
    }
}

/* A steady load, in phase. To save time, the meter measures a few windows and then counts that reading. */
static void draw(unsigned minutes, double volts, double kilowatts)
{
    for (unsigned window = 0u; window < minutes * METER_WINDOWS_A_MINUTE; window++) {
        if (window < 5u) {
            supply(49.95, volts, 1000 * kilowatts / volts, 0);
        } else {
            meter_count(&meter);
        }
    }
}

int main(void)
{
    static const meter_t unused;
    double volts, mean, peak, kilowatt_hours = 0;

    meter_init(&meter);
    printf("| Mains | Hz | V | A | W | var | Power factor |\n|---|---|---|---|---|---|---|\n");
    show("46.2 Hz", 4, 46.2, 230, 10);
    show("Lost", 1, 46.2, 0, 0);
    show("Back at 53.7 Hz", 4, 53.7, 230, 10);

    /* Each line of the input is an hour, which is drawn as one minute at its peak and the rest at a lower load. */
    meter = unused;
    meter_init(&meter);
    if (scanf("%*[^\n]") == EOF) {
        return 0;
    }
    while (scanf(" %*[^,],%lf,%*f,%lf,%lf%*[^\n]", &volts, &mean, &peak) == 3) {
        draw(1u, volts, peak);
        draw(59u, volts, (60 * mean - peak) / 59);
        kilowatt_hours += mean;
    }
    printf("\nDrawn: %.3f kWh. Billed: %.3f kWh.\n", kilowatt_hours, meter.imported.watt_hours / 1000.0);
    if (meter.has_forecast) {
        printf("Next hour's peak: %.2f kW.\n", meter.forecast.prediction * DAILY_PREDICTION_SCALE);
    }
    return 0;
}
