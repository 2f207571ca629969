/* Calls the generated fit as firmware would, but with readings from standard input. */
#include <stdio.h>

#include "meter.h"

static meter_sample_t ring[METER_SAMPLES];
static size_t oldest;
static size_t filled;

/* Once an hour. It needs no float: the compiler folds METER_TREND_FROM into an integer. */
static meter_status_t on_reading(meter_sample_t counts, meter_result_t *result, int *is_rising)
{
    ring[oldest] = counts;
    oldest = (oldest + 1u) % METER_SAMPLES;
    if (filled < METER_SAMPLES) {
        filled++;
    }
    if (filled < METER_SAMPLES) {
        return METER_NOT_READY;
    }
    const meter_status_t status = meter_fit_ring(ring, METER_SAMPLES, oldest, result);
    if (status == METER_OK) {
        *is_rising = result->trend > METER_TREND_FROM(0.05); /* kW an hour */
    }
    return status;
}

int main(void)
{
    char hour[20];
    double kilowatts;

    if (scanf("%*[^\n]") == EOF) { /* the line of column names */
        return 1;
    }
    while (scanf(" %19[^,],%lf", hour, &kilowatts) == 2) {
        meter_result_t result;
        int is_rising;

        if (on_reading((meter_sample_t)(kilowatts / 0.0025 + 0.5), &result, &is_rising) == METER_OK) {
            printf("%s  next hour %.3f kW, trend %+.4f kW/h%s\n", hour, result.next_hour * METER_NEXT_HOUR_SCALE,
                   result.trend * METER_TREND_SCALE, is_rising ? ", rising" : "");
        }
    }
    return 0;
}
