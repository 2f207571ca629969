/* Reads lines of "seconds volts", one a second, and prints the time left once a minute and when none is. */
#include <stdio.h>

#include "battery.h"

int main(void)
{
    battery_state_t state;
    long second;
    double volts;

    battery_init(&state);
    while (scanf("%ld %lf", &second, &volts) == 2) {
        battery_result_t result;

        (void)battery_push(&state, (battery_sample_t)(volts * 4095 / 4.5 + 0.5));
        if (battery_read(&state, &result) != BATTERY_OK || (second % 60 != 0 && result.left != 0)) {
            continue;
        }
        printf("%4ld s  %.3f V  ", second, result.voltage * BATTERY_VOLTAGE_SCALE);
        if (result.left == BATTERY_LEFT_NONE) {
            printf("over an hour left\n");
        } else {
            printf("%.2f min left\n", result.left * BATTERY_LEFT_SCALE);
        }
        if (result.left == 0) {
            break;
        }
    }
    return 0;
}
