/* Two other ways to a line through 32 spiky 24-bit samples. */
#include <stdint.h>

#define SAMPLES 32
#define PAIRS (SAMPLES * (SAMPLES - 1) / 2)
#define ORDER(a, b) { const int32_t low = (a) < (b) ? (a) : (b); (b) = (a) < (b) ? (b) : (a); (a) = low; }

/* The median of a new sample and the four before it, by seven comparisons. */
void median_of_five(int32_t *history, int32_t *median)
{
    int32_t a = history[0], b = history[1], c = history[2], d = history[3], e = history[4];
    history[0] = b, history[1] = c, history[2] = d, history[3] = e;
    ORDER(a, b) ORDER(d, e) ORDER(a, d) ORDER(b, e) ORDER(b, c) ORDER(c, d) ORDER(b, c)
    *median = c;
}

/* The upper median, by Hoare's selection. */
static int32_t select_middle(int32_t *values, int count)
{
    const int middle = count / 2;
    for (int left = 0, right = count - 1; left < right;) {
        const int32_t pivot = values[middle];
        int i = left, j = right;
        while (i <= j) {
            while (values[i] < pivot) { i++; }
            while (pivot < values[j]) { j--; }
            if (i <= j) {
                const int32_t swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        if (j < middle) { left = i; }
        if (middle < i) { right = j; }
    }
    return values[middle];
}

/* Theil-Sen: the median slope of all pairs, then the median level. Both are in 1/32 of a count. Each division is
 * two 32-bit multiplies by a reciprocal. */
void theil_sen(const int32_t *samples, int32_t *line)
{
#define R(gap) ((65536 + (gap) / 2) / (gap))
#define R4(gap) R(gap), R((gap) + 1), R((gap) + 2), R((gap) + 3)
    static const int32_t reciprocals[SAMPLES] = {R4(1), R4(5), R4(9), R4(13), R4(17), R4(21), R4(25), R4(29)};
    int32_t values[PAIRS], *next = values;
    for (int gap = 1; gap < SAMPLES; gap++) {
        const int32_t reciprocal = reciprocals[gap - 1];
        for (int i = gap; i < SAMPLES; i++) {
            const int32_t rise = samples[i] - samples[i - gap];
            *next++ = (rise >> 11) * reciprocal + (((rise & 2047) * reciprocal) >> 11);
        }
    }
    const int32_t slope = select_middle(values, PAIRS);
    for (int i = 0; i < SAMPLES; i++) {
        values[i] = samples[i] * 32 + slope * (SAMPLES - 1 - i);
    }
    line[0] = select_middle(values, SAMPLES);
    line[1] = slope;
}
