/* A made-up floor, 800 mm away and tilted by 150 and -50 mm/m; then the same with a box on it. */
#include <stdio.h>

#include "plane.h"

static int show(const plane_sample_t *frame)
{
    plane_result_t fit;
    if (plane_fit(frame, &fit) != PLANE_OK) {
        return 1;
    }
    printf("%.2f mm away, tilted by %.2f and %.2f mm/m, roughness %.2f mm\n",
           fit.distance * PLANE_DISTANCE_SCALE, fit.tilt_x * PLANE_TILT_X_SCALE,
           fit.tilt_y * PLANE_TILT_Y_SCALE, fit.roughness * PLANE_ROUGHNESS_SCALE);
    return 0;
}

int main(void)
{
    plane_sample_t frame[PLANE_SAMPLES];
    for (int row = 0; row < 8; row++) {
        for (int column = 0; column < 8; column++) {
            frame[8 * row + column] = (plane_sample_t)(793 + 3 * column - row);
        }
    }
    if (show(frame) != 0) {
        return 1;
    }
    frame[8 * 2 + 5] = 700;
    return show(frame);
}
