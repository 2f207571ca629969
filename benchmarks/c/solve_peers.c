/* Least squares in float32, in the two ways that firmware usually has it. M inputs of 12 bits, and an intercept.
 * Counts are centred and scaled to ±1 first, which is the kindest form for floats. */
#include <stdint.h>

#define ROWS   64
#define LAMBDA 0.99f
#define UNROLL _Pragma("GCC unroll 16")

static inline float scaled(uint16_t count)
{
    return (float)(count - 2048) * (1.0f / 2048);
}

typedef struct {
    float rows[ROWS][M + 1]; /* the inputs, then the signal */
    float sums[M + 1];
    float products[M + 1][M];
    uint32_t next;
} sliding_t;

void sliding_push(sliding_t *s, const uint16_t *counts)
{
    float *old = s->rows[s->next], now[M + 1];
    UNROLL for (int i = 0; i <= M; i++) {
        now[i] = scaled(counts[i]);
        s->sums[i] += now[i] - old[i];
        UNROLL for (int j = 0; j < M; j++) {
            if (j <= i) s->products[i][j] += now[i] * now[j] - old[i] * old[j];
        }
    }
    UNROLL for (int i = 0; i <= M; i++) old[i] = now[i];
    s->next = (s->next + 1) % ROWS;
}

/* Centres the sums, and solves by LDL'. theta is the slopes, then the intercept. */
void sliding_solve(const sliding_t *s, float *theta)
{
    float lower[M + 1][M], inverse[M], means[M + 1], row[M];
    UNROLL for (int i = 0; i <= M; i++) {
        means[i] = s->sums[i] * (1.0f / ROWS);
        UNROLL for (int j = 0; j < M; j++) {
            if (j > i) break;
            float total = s->products[i][j] - means[i] * s->sums[j];
            UNROLL for (int k = 0; k < M; k++) {
                if (k < j) total -= row[k] * lower[j][k];
            }
            row[j] = total;
            if (j == i) inverse[j] = 1.0f / total;
            else lower[i][j] = total * inverse[j];
        }
    }
    float intercept = means[M];
    UNROLL for (int i = M - 1; i >= 0; i--) {
        float total = lower[M][i];
        UNROLL for (int k = 0; k < M; k++) {
            if (k > i) total -= lower[k][i] * row[k];
        }
        theta[i] = row[i] = total;
        intercept -= total * means[i];
    }
    theta[M] = intercept;
}

typedef struct {
    float covariance[M + 1][M + 1]; /* its lower triangle */
    float theta[M + 1];
} rls_t;

void rls_init(rls_t *r)
{
    for (int i = 0; i <= M; i++) r->covariance[i][i] = 1e4f;
}

/* One step of covariance RLS. */
void rls_step(rls_t *r, const uint16_t *counts, float *theta)
{
    float x[M + 1], gain[M + 1], spread = LAMBDA, miss = scaled(counts[M]);
    UNROLL for (int i = 0; i <= M; i++) x[i] = (i < M) ? scaled(counts[i]) : 1.0f;
    UNROLL for (int i = 0; i <= M; i++) {
        gain[i] = r->covariance[M][i];
        UNROLL for (int j = 0; j < M; j++) gain[i] += ((j < i) ? r->covariance[i][j] : r->covariance[j][i]) * x[j];
        spread += gain[i] * x[i];
        miss -= r->theta[i] * x[i];
    }
    const float inverse = 1.0f / spread;
    UNROLL for (int i = 0; i <= M; i++) {
        const float step = gain[i] * inverse;
        theta[i] = r->theta[i] += step * miss;
        UNROLL for (int j = 0; j <= M; j++) {
            if (j <= i) r->covariance[i][j] = (r->covariance[i][j] - step * gain[j]) * (1.0f / LAMBDA);
        }
    }
}
