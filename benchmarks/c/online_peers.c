/* A plane through the last 24 rows in float32, in the two ways that firmware usually has it.
 * Each call pushes a row, solves, and predicts from the newest inputs. */
#include <stdint.h>

#define ROWS 24

typedef struct {
    uint16_t current, voltage, peak;
} reading_t;

typedef struct {
    float x[ROWS][3]; /* 1, amperes, volts */
    float y[ROWS];    /* kilowatts */
    float amperes, volts;
    float a, v, p, aa, av, vv, ap, vp;
    uint32_t next, pushes;
} floats_t;

static inline void store(floats_t *f, const reading_t *reading)
{
    f->x[f->next][0] = 1.0f;
    f->x[f->next][1] = f->amperes;
    f->x[f->next][2] = f->volts;
    f->y[f->next] = reading->peak * 0.0025f;
    f->next = (f->next == (ROWS - 1)) ? 0 : (f->next + 1);
    f->amperes = reading->current * 0.01f;
    f->volts = reading->voltage * 0.1f;
}

/* Running sums, centred in the solve, and Cramer's rule. */
void running_sums(floats_t *f, const reading_t *reading, float *prediction)
{
    const float a0 = f->x[f->next][1], v0 = f->x[f->next][2], p0 = f->y[f->next];
    const float a1 = f->amperes, v1 = f->volts;
    const float p1 = reading->peak * 0.0025f;
    store(f, reading);
    f->a += a1 - a0;
    f->v += v1 - v0;
    f->p += p1 - p0;
    f->aa += (a1 * a1) - (a0 * a0);
    f->av += (a1 * v1) - (a0 * v0);
    f->vv += (v1 * v1) - (v0 * v0);
    f->ap += (a1 * p1) - (a0 * p0);
    f->vp += (v1 * p1) - (v0 * p0);

    const float a = f->a * (1.0f / ROWS), v = f->v * (1.0f / ROWS), p = f->p * (1.0f / ROWS);
    const float aa = f->aa - (a * f->a), av = f->av - (a * f->v), vv = f->vv - (v * f->v);
    const float ap = f->ap - (a * f->p), vp = f->vp - (v * f->p);
    const float by_current = (vv * ap) - (av * vp), by_voltage = (aa * vp) - (av * ap);
    *prediction = p + (((by_current * (f->amperes - a)) + (by_voltage * (f->volts - v))) / ((aa * vv) - (av * av)));
}

#ifdef WITH_CMSIS
#include "dsp/matrix_functions.h"

/* The normal equations from the rows, by Cholesky's method. */
void cmsis_cholesky(floats_t *f, const reading_t *reading, float *prediction)
{
    float xt[3 * ROWS], xtx[9], xty[3], lower[9] = {0}, upper[9], z[3], b[3];
    arm_matrix_instance_f32 X = {ROWS, 3, f->x[0]}, Y = {ROWS, 1, f->y}, Xt = {3, ROWS, xt};
    arm_matrix_instance_f32 XtX = {3, 3, xtx}, XtY = {3, 1, xty}, L = {3, 3, lower}, U = {3, 3, upper};
    arm_matrix_instance_f32 Z = {3, 1, z}, B = {3, 1, b};
    store(f, reading);
    if (f->pushes++ < ROWS) {
        return;
    }
    arm_mat_trans_f32(&X, &Xt);
    arm_mat_mult_f32(&Xt, &X, &XtX);
    arm_mat_mult_f32(&Xt, &Y, &XtY);
    arm_mat_cholesky_f32(&XtX, &L);
    arm_mat_trans_f32(&L, &U);
    arm_mat_solve_lower_triangular_f32(&L, &XtY, &Z);
    arm_mat_solve_upper_triangular_f32(&U, &Z, &B);
    *prediction = b[0] + (b[1] * f->amperes) + (b[2] * f->volts);
}
#endif
