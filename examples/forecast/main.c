/* Learns as a meter would, from hourly readings on standard input, and scores each forecast an hour later. */
#include <math.h>
#include <stdio.h>

#include "peak.h"

static peak_state_t state;
static peak_model_t model;

/* Once an hour. A solve that fails leaves the last good model, so the forecast goes on. */
static peak_status_t on_hour(const peak_inputs_t *means, peak_sample_t peak, peak_result_t *next_hour)
{
    (void)peak_push(&state, means, peak); /* a reading out of range becomes a gap */
    (void)peak_solve(&state, &model);
    return peak_predict(&model, means, next_hour);
}

int main(void)
{
    double volts, amperes, kilowatts;
    double forecast = 0.0, last_peak = 0.0, fit_error = 0.0, repeat_error = 0.0;
    int hours = 0, scored = 0, has_forecast = 0;

    peak_init(&state);
    if (scanf("%*[^\n]") == EOF) { /* the line of column names */
        return 1;
    }
    while (scanf(" %*[^,],%lf,%lf,%*f,%lf%*[^\n]", &volts, &amperes, &kilowatts) == 3) {
        const peak_inputs_t means = {(uint16_t)(amperes / 0.01 + 0.5), (uint16_t)(volts / 0.1 + 0.5)};
        peak_result_t result = {0};

        if (has_forecast && (hours > (int)PEAK_SAMPLES)) {
            fit_error += fabs(forecast - kilowatts);
            repeat_error += fabs(last_peak - kilowatts);
            scored++;
        }
        has_forecast = on_hour(&means, (peak_sample_t)(kilowatts / 0.0025 + 0.5), &result) == PEAK_OK;
        forecast = result.prediction * PEAK_PREDICTION_SCALE;
        last_peak = kilowatts;
        hours++;
    }
    printf("%d forecasts, mean error %.3f kW; repeating the last peak, %.3f kW\n", scored, fit_error / scored,
           repeat_error / scored);
    return 0;
}
