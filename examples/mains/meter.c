#include "meter.h"

#define NOMINAL ((uint16_t)50000) /* mHz */
#define WINDOWS_AN_HOUR (60u * METER_WINDOWS_A_MINUTE)
#define WATT_HOUR (10u * WINDOWS_AN_HOUR) /* the watts field counts tenths */

void meter_init(meter_t *meter)
{
    meter->locked.mains = NOMINAL;
    daily_init(&meter->hours);
}

void meter_measure(meter_t *meter, const energy_sample_t *frames)
{
    /* A fit that fails leaves the last reading in place. */
    if (energy_fit(frames, &meter->locked, &meter->now) != ENERGY_OK) {
        return;
    }
    /* A dead line has no frequency, and the window in which it died may have given a wild one. */
    const bool is_live = (meter->now.volts >= ENERGY_VOLTS_FROM(10)) && (meter->now.hz != ENERGY_HZ_NONE);
    meter->locked.mains = is_live ? (uint16_t)meter->now.hz : NOMINAL;
}

/* One window holds less than a watt-hour, even at full scale. */
static void add(meter_register_t *total, uint32_t watts)
{
    total->rest += watts;
    if (total->rest >= WATT_HOUR) {
        total->rest -= WATT_HOUR;
        total->watt_hours++;
    }
}

/* A mean that its type cannot hold becomes the type's limit, which the forecast takes as a gap. */
static uint16_t mean(uint64_t sum, uint32_t divisor)
{
    const uint64_t rounded = (sum + (divisor / 2u)) / divisor;
    return (uint16_t)((rounded < UINT16_MAX) ? rounded : UINT16_MAX);
}

/* The forecast counts in 0.01 A, 0.1 V and 2.5 W. An hour with a long outage is out of its range, and so a gap. */
static void end_hour(meter_t *meter)
{
    const uint16_t peak = mean(meter->peak_watts, 25u);

    meter->peaks[meter->hour] = peak;
    meter->hour = (uint8_t)((meter->hour + 1u) % 24u);
    meter->has_a_day = meter->has_a_day || (meter->hour == 0u);
    if (meter->has_a_day) {
        const daily_inputs_t inputs = {
            .current = mean(meter->amps, 10u * WINDOWS_AN_HOUR),
            .voltage = mean(meter->volts, 10u * WINDOWS_AN_HOUR),
            .peak = peak,
            .yesterday = meter->peaks[meter->hour],
        };
        (void)daily_push(&meter->hours, &inputs, peak);
        (void)daily_solve(&meter->hours, &meter->model); /* a failure keeps the last good model */
        meter->has_forecast = daily_predict(&meter->model, &inputs, &meter->forecast) == DAILY_OK;
    }
    meter->windows = 0u;
    meter->volts = 0u;
    meter->amps = 0u;
    meter->peak_watts = 0u;
}

void meter_count(meter_t *meter)
{
    const int32_t watts = meter->now.watts;

    if (watts >= 0) {
        add(&meter->imported, (uint32_t)watts);
        meter->this_minute += (uint32_t)watts;
    } else {
        add(&meter->exported, (uint32_t)-watts);
    }
    meter->volts += (uint32_t)meter->now.volts;
    meter->amps += (uint32_t)meter->now.amps;
    meter->windows++;
    if ((meter->windows % METER_WINDOWS_A_MINUTE) == 0u) {
        const uint32_t minute = meter->this_minute / METER_WINDOWS_A_MINUTE;
        meter->peak_watts = (minute > meter->peak_watts) ? minute : meter->peak_watts;
        meter->this_minute = 0u;
    }
    if (meter->windows == WINDOWS_AN_HOUR) {
        end_hour(meter);
    }
}
