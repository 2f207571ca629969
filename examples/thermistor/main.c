/* Prints the temperature for each converter reading on the command line. */
#include <stdio.h>
#include <stdlib.h>

#include "thermistor.h"

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        thermistor_inputs_t inputs;
        thermistor_result_t result;
        inputs.adc = (uint16_t)atoi(arguments[i]);
        if (thermistor_predict(&inputs, &result) != THERMISTOR_OK) {
            printf("%s: the probe is open or shorted\n", arguments[i]);
        } else {
            const int is_hot = result.celsius > THERMISTOR_CELSIUS_FROM(85.0);
            printf("%s: %.2f C%s\n", arguments[i], result.celsius * THERMISTOR_CELSIUS_SCALE,
                   is_hot ? ", too hot" : "");
        }
    }
    return 0;
}
