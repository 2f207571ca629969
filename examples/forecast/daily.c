/* As main.c, for daily.toml, whose inputs include this hour's peak and that of yesterday's next hour. */
#include <math.h>
#include <stdio.h>

#include "daily.h"

#define HOURS 24u

static daily_state_t state;
static daily_model_t model;
static uint16_t peaks[HOURS]; /* by the hour of the day */

static daily_status_t on_hour(unsigned hour, uint16_t current, uint16_t voltage, uint16_t peak, daily_result_t *next)
{
    const daily_inputs_t inputs = {current, voltage, peak, peaks[(hour + 1u) % HOURS]};

    peaks[hour % HOURS] = peak;
    (void)daily_push(&state, &inputs, peak);
    (void)daily_solve(&state, &model); /* a failure keeps the last good model */
    return daily_predict(&model, &inputs, next);
}

int main(void)
{
    double volts, amperes, kilowatts;
    double forecast = 0.0, last_peak = 0.0, fit_error = 0.0, repeat_error = 0.0;
    int scored = 0, has_forecast = 0;

    daily_init(&state);
    for (unsigned hour = 0u; hour < HOURS; hour++) {
        peaks[hour] = UINT16_MAX; /* out of range, so the first day's rows are gaps */
    }
    if (scanf("%*[^\n]") == EOF) { /* the line of column names */
        return 1;
    }
    for (unsigned hour = 0u; scanf(" %*[^,],%lf,%lf,%*f,%lf%*[^\n]", &volts, &amperes, &kilowatts) == 3; hour++) {
        daily_result_t result = {0};

        if (has_forecast) {
            fit_error += fabs(forecast - kilowatts);
            repeat_error += fabs(last_peak - kilowatts);
            scored++;
        }
        has_forecast = on_hour(hour, (uint16_t)(amperes / 0.01 + 0.5), (uint16_t)(volts / 0.1 + 0.5),
                               (uint16_t)(kilowatts / 0.0025 + 0.5), &result) == DAILY_OK;
        forecast = result.prediction * DAILY_PREDICTION_SCALE;
        last_peak = kilowatts;
    }
    printf("%d forecasts, mean error %.3f kW; repeating the last peak, %.3f kW\n", scored, fit_error / scored,
           repeat_error / scored);
    return 0;
}
