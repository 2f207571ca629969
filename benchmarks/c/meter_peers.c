/* An electricity meter over 96 frames of voltage and current, in the ways that firmware has it without mcufit.
 * Each function takes the last frequency and leaves a reading in physical units. */
#include <stdint.h>

#include "dsp/basic_math_functions.h"
#include "dsp/controller_functions.h"
#include "dsp/fast_math_functions.h"

#define FRAMES 96
#define HALF (FRAMES / 2)
#define RATE 2400.0f
#define VOLTS 0.2f /* in a count */
#define AMPS 0.02f
#define ORDERS 4 /* 1, 3, 5 and 7 */

typedef struct {
    float hz, volts, amps, watts, vars, power_factor;
} reading_t;

/* About the middle of the window, the cosines and the constant are even and the sines are odd. */
typedef struct {
    float even[2][ORDERS + 1], odd[2][ORDERS]; /* X'y of each signal; the constant is last */
    float ramp_sine, ramp_cosine;              /* of the voltage, with the fundamental times the time */
    int32_t vv, ii, vi;
} sums_t;

static inline float root(float square)
{
    float result;
    (void)arm_sqrt_f32(square, &result);
    return result;
}

static inline void finish(reading_t *out, float vv, float ii, float vi)
{
    out->volts = VOLTS * root(vv);
    out->amps = AMPS * root(ii);
    out->watts = VOLTS * AMPS * vi;
    out->power_factor = out->watts / (out->volts * out->amps);
}

/* LDL' in place, with the pivots' reciprocals on the diagonal. */
static inline __attribute__((always_inline)) void factor(float a[][ORDERS + 1], int n)
{
    for (int j = 0; j < n; j++) {
        const float reciprocal = 1.0f / a[j][j];
        for (int i = n - 1; i > j; i--) {
            const float l = a[i][j] * reciprocal;
            for (int k = j + 1; k <= i; k++) {
                a[i][k] -= l * a[k][j];
            }
            a[i][j] = l;
        }
        a[j][j] = reciprocal;
    }
}

static inline __attribute__((always_inline)) void solve(float a[][ORDERS + 1], int n, const float *b, float *x)
{
    for (int i = 0; i < n; i++) {
        x[i] = b[i];
        for (int k = 0; k < i; k++) {
            x[i] -= a[i][k] * x[k];
        }
    }
    for (int i = n - 1; i >= 0; i--) {
        x[i] *= a[i][i];
        for (int k = i + 1; k < n; k++) {
            x[i] -= a[k][i] * x[k];
        }
    }
}

static inline float dot(const float *a, const float *b, int n)
{
    float sum = 0.0f;
    for (int k = 0; k < n; k++) {
        sum += a[k] * b[k];
    }
    return sum;
}

/* The cosine and sine of each multiple of an angle in degrees, up to the 14th. */
static inline void multiples(float degrees, float *cosines, float *sines)
{
    arm_sin_cos_f32(degrees, &sines[1], &cosines[1]);
    for (int j = 2; j <= 14; j++) {
        cosines[j] = (cosines[j - 1] * cosines[1]) - (sines[j - 1] * sines[1]);
        sines[j] = (sines[j - 1] * cosines[1]) + (cosines[j - 1] * sines[1]);
    }
}

/* X'X comes from Dirichlet's kernel and its derivatives, with no pass over the samples. */
static inline __attribute__((always_inline)) void fit(const sums_t *s, float hz, const float *c, const float *d,
                                                      reading_t *out)
{
    float end_c[15], end_s[15], plain[15] = {FRAMES}, ramped[9] = {0};
    float even[ORDERS + 1][ORDERS + 1], odd[ORDERS][ORDERS + 1], a[2][ORDERS + 1], b[2][ORDERS];
    float along[ORDERS + 1], across[ORDERS], x[ORDERS + 1];

    multiples(hz * (180.0f * FRAMES / RATE), end_c, end_s);
    for (int j = 1; j <= 14; j += (j < 8) ? 1 : 2) {
        plain[j] = end_s[j] / d[j];
        if ((j == 1) || ((j <= 8) && ((j % 2) == 0))) {
            ramped[j] = ((0.5f * plain[j] * c[j]) - (HALF * end_c[j])) / d[j];
        }
    }
    for (int i = 0; i < ORDERS; i++) {
        for (int k = 0; k <= i; k++) {
            even[i][k] = 0.5f * (plain[2 * (i - k)] + plain[2 * (i + k + 1)]);
            odd[i][k] = 0.5f * (plain[2 * (i - k)] - plain[2 * (i + k + 1)]);
        }
        even[ORDERS][i] = plain[(2 * i) + 1];
        along[i] = 0.5f * (ramped[(2 * i) + 2] - ramped[2 * i]);
        across[i] = 0.5f * (ramped[(2 * i) + 2] + ramped[2 * i]);
    }
    even[ORDERS][ORDERS] = FRAMES;
    along[ORDERS] = ramped[1];
    factor(even, ORDERS + 1);
    factor(odd, ORDERS);
    for (int n = 0; n < 2; n++) {
        solve(even, ORDERS + 1, s->even[n], a[n]);
        solve(odd, ORDERS, s->odd[n], b[n]);
    }
#define MEAN_PRODUCT(m, n, sum)                                 \
    ((0.5f * (dot(a[m], a[n], ORDERS) + dot(b[m], b[n], ORDERS))) + \
     (((float)(sum) - dot(a[m], s->even[n], ORDERS + 1) - dot(b[m], s->odd[n], ORDERS)) * (1.0f / FRAMES)))
    finish(out, MEAN_PRODUCT(0, 0, s->vv), MEAN_PRODUCT(1, 1, s->ii), MEAN_PRODUCT(0, 1, s->vi));
    out->vars = 0.5f * VOLTS * AMPS * ((a[0][0] * b[1][0]) - (b[0][0] * a[1][0]));

    const float spread = ((FRAMES * FRAMES) - 1) / 12.0f;
    const float twice = (3.0f * spread * plain[2]) - (ramped[2] * c[2] / d[2]);
    solve(even, ORDERS + 1, along, x);
    const float even_norm = (0.5f * ((FRAMES * spread) - twice)) - dot(along, x, ORDERS + 1);
    solve(odd, ORDERS, across, x);
    const float odd_norm = (0.5f * ((FRAMES * spread) + twice)) - dot(across, x, ORDERS);
    const float step = ((b[0][0] * (s->ramp_cosine - dot(across, b[0], ORDERS))) -
                        (a[0][0] * (s->ramp_sine - dot(along, a[0], ORDERS + 1)))) /
                       ((a[0][0] * a[0][0] * even_norm) + (b[0][0] * b[0][0] * odd_norm));
    hz += step * (RATE / (2.0f * PI));
    out->hz = (hz < 44.0f) ? 44.0f : ((hz > 56.0f) ? 56.0f : hz);
}

/* The sums and differences of frames that lie equally far from the middle, and all that integers can do. */
static inline __attribute__((always_inline)) void fold(const int16_t *frames, float folded[4][HALF], sums_t *s)
{
    int32_t vv = 0, ii = 0, vi = 0, v = 0, i = 0;
    for (int k = 0; k < HALF; k++) {
        const int16_t *late = &frames[2 * (HALF + k)], *early = &frames[2 * (HALF - 1 - k)];
        const int32_t ev = late[0] + early[0], ov = late[0] - early[0];
        const int32_t ei = late[1] + early[1], oi = late[1] - early[1];
        vv += (ev * ev) + (ov * ov);
        ii += (ei * ei) + (oi * oi);
        vi += (ev * ei) + (ov * oi);
        v += ev;
        i += ei;
        folded[0][k] = ev, folded[1][k] = ei, folded[2][k] = ov, folded[3][k] = oi;
    }
    s->vv = vv / 2, s->ii = ii / 2, s->vi = vi / 2;
    s->even[0][ORDERS] = v, s->even[1][ORDERS] = i;
}

/* Least squares, with each harmonic's waves made by a recurrence and multiplied by arm_dot_prod_f32. */
void float_dots(const int16_t *frames, const float *hz, reading_t *out)
{
    float c[15], d[15], folded[4][HALF], cosines[HALF], sines[HALF];
    sums_t s;

    multiples(*hz * (180.0f / RATE), c, d);
    fold(frames, folded, &s);
    for (int h = 0; h < ORDERS; h++) {
        const float twice = 2.0f * c[(4 * h) + 2];
        float cosine = c[(2 * h) + 1], sine = d[(2 * h) + 1], last_cosine = cosine, last_sine = -sine;
        for (int k = 0; k < HALF; k++) {
            cosines[k] = cosine, sines[k] = sine;
            cosine = (twice * cosine) - last_cosine, sine = (twice * sine) - last_sine;
            last_cosine = cosines[k], last_sine = sines[k];
        }
        for (int n = 0; n < 2; n++) {
            arm_dot_prod_f32(cosines, folded[n], HALF, &s.even[n][h]);
            arm_dot_prod_f32(sines, folded[2 + n], HALF, &s.odd[n][h]);
        }
        if (h == 0) {
            for (int k = 0; k < HALF; k++) {
                cosines[k] *= k + 0.5f, sines[k] *= k + 0.5f;
            }
            arm_dot_prod_f32(sines, folded[0], HALF, &s.ramp_sine);
            arm_dot_prod_f32(cosines, folded[2], HALF, &s.ramp_cosine);
        }
    }
    fit(&s, *hz, c, d, out);
}

/* The same, with the products inside the recurrence's loop. */
void float_fused(const int16_t *frames, const float *hz, reading_t *out)
{
    float c[15], d[15], folded[4][HALF];
    sums_t s;

    multiples(*hz * (180.0f / RATE), c, d);
    fold(frames, folded, &s);
#pragma GCC unroll 4
    for (int h = 0; h < ORDERS; h++) {
        const float twice = 2.0f * c[(4 * h) + 2];
        float cosine = c[(2 * h) + 1], sine = d[(2 * h) + 1], last_cosine = cosine, last_sine = -sine;
        float sums[6] = {0}, time = 0.5f;
#pragma GCC unroll 4
        for (int k = 0; k < HALF; k++, time += 1.0f) {
            const float next_cosine = (twice * cosine) - last_cosine, next_sine = (twice * sine) - last_sine;
            sums[0] += cosine * folded[0][k], sums[1] += cosine * folded[1][k];
            sums[2] += sine * folded[2][k], sums[3] += sine * folded[3][k];
            if (h == 0) {
                sums[4] += time * sine * folded[0][k], sums[5] += time * cosine * folded[2][k];
            }
            last_cosine = cosine, last_sine = sine, cosine = next_cosine, sine = next_sine;
        }
        s.even[0][h] = sums[0], s.even[1][h] = sums[1], s.odd[0][h] = sums[2], s.odd[1][h] = sums[3];
        if (h == 0) {
            s.ramp_sine = sums[4], s.ramp_cosine = sums[5];
        }
    }
    fit(&s, *hz, c, d, out);
}

/* Means over the whole cycles between the voltage's zero crossings, which are interpolated. It takes the signals
 * to have no DC, and gives no reactive power. */
void zero_crossings(const int16_t *frames, const float *hz, reading_t *out)
{
    int places[FRAMES], count = 0;
    int32_t vv = 0, ii = 0, vi = 0;

    for (int k = 1; k < FRAMES; k++) {
        if ((frames[2 * k] ^ frames[(2 * k) - 2]) < 0) {
            places[count++] = k;
        }
    }
    out->hz = *hz, out->vars = 0.0f;
    if (count < 3) {
        return;
    }
    const int cycles = (count - 1) / 2;
    const int16_t *first = &frames[2 * places[0]], *last = &frames[2 * places[2 * cycles]];
    for (const int16_t *at = first; at != last; at += 2) {
        vv += at[0] * at[0], ii += at[1] * at[1], vi += at[0] * at[1];
    }
    /* Each crossing lies a fraction of a period before its frame. The trapezoid rule gives the ends their share. */
    const float head = (float)first[0] / (first[0] - first[-2]), tail = (float)last[0] / (last[0] - last[-2]);
    const float w[4] = {0.5f * head * head, -0.5f * (1.0f - head) * (1.0f - head), -0.5f * tail * tail,
                        0.5f * (1.0f - tail) * (1.0f - tail)};
    const float length = (float)((last - first) / 2) + head - tail, share = 1.0f / length;
#define MEAN(sum, m, n)                                                                                      \
    (share * ((float)(sum) + (w[0] * (first[(m) - 2] * first[(n) - 2])) + (w[1] * (first[m] * first[n])) + \
              (w[2] * (last[(m) - 2] * last[(n) - 2])) + (w[3] * (last[m] * last[n]))))
    finish(out, MEAN(vv, 0, 0), MEAN(ii, 1, 1), MEAN(vi, 0, 1));
    out->hz = RATE * cycles * share;
}
