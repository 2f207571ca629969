/* Calibrates a pressure gauge at five points, saves the result, and loads it as a later start-up would. */
#include <stdio.h>
#include <string.h>

#include "gauge.h"

static uint8_t flash[GAUGE_MODEL_BYTES]; /* stands in for a page of flash or EEPROM */

/* Made-up readings of a slightly curved sensor, at reference pressures in steps of 0.1 kPa. */
static const struct {
    gauge_inputs_t inputs;
    gauge_sample_t reference;
} points[GAUGE_TOTAL] = {{{412}, 0}, {{1268}, 2500}, {{2093}, 5000}, {{2884}, 7500}, {{3645}, 10000}};

static gauge_status_t calibrate(void)
{
    gauge_state_t state;
    gauge_model_t model;

    gauge_init(&state);
    for (size_t i = 0u; i < GAUGE_TOTAL; i++) {
        (void)gauge_push(&state, &points[i].inputs, points[i].reference); /* a bad point makes the solve fail */
    }
    const gauge_status_t status = gauge_solve(&state, &model);
    return (status == GAUGE_OK) ? gauge_model_save(&model, flash) : status;
}

static void start_up(void)
{
    const gauge_inputs_t now = {2500};
    gauge_model_t model;
    gauge_result_t result;

    if (gauge_model_load(flash, sizeof flash, &model) != GAUGE_OK) {
        puts("not calibrated");
    } else if (gauge_predict(&model, &now, &result) == GAUGE_OK) {
        printf("%ld Pa, from a calibration that missed its points by %ld Pa RMS\n", (long)result.pressure,
               (long)result.misfit);
    }
}

int main(void)
{
    memset(flash, 0xFF, sizeof flash); /* erased */
    start_up();
    if (calibrate() != GAUGE_OK) {
        return 1;
    }
    start_up();
    flash[17] ^= 4u; /* one bit decays */
    start_up();
    return 0;
}
