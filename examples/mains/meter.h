/* An electricity meter's firmware. It uses no float. */
#ifndef MAINS_METER_H
#define MAINS_METER_H

#include <stdbool.h>

#include "energy.h"
#include "daily.h"

#define METER_WINDOWS_A_MINUTE 1500u /* of 96 frames, at 2,400 frames a second */

typedef struct {
    uint32_t watt_hours;
    uint32_t rest; /* less than a watt-hour, in steps of the watts field for one window */
} meter_register_t;

typedef struct {
    energy_params_t locked; /* the frequency for the next fit */
    energy_result_t now;
    meter_register_t imported, exported;

    uint32_t windows;     /* so far in this hour */
    uint64_t volts, amps; /* summed over this hour */
    uint32_t this_minute; /* imported watts, summed over this minute */
    uint32_t peak_watts;  /* the greatest mean over a minute of this hour */

    uint16_t peaks[24]; /* of each hour of the last day */
    uint8_t hour;
    bool has_a_day;
    daily_state_t hours;
    daily_model_t model;
    daily_result_t forecast; /* of the next hour's peak */
    bool has_forecast;
} meter_t;

/* The meter must start as zeros, as a static one does. */
void meter_init(meter_t *meter);

/* Updates meter->now from a window of interleaved frames. */
void meter_measure(meter_t *meter, const energy_sample_t *frames);

/* Bills one window's time at the power in meter->now. Call it after each meter_measure. */
void meter_count(meter_t *meter);

#endif
