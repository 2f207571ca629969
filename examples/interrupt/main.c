/* Runs sampler.c on a PC, with a timer's signal as the interrupt. The level rises 1 mm a reading. */
#define _XOPEN_SOURCE 700
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "sampler.h"

#define READINGS 3000

static volatile sig_atomic_t readings;
static sigset_t timer_signal;

uint32_t interrupts_off(void)
{
    sigset_t before;
    sigprocmask(SIG_BLOCK, &timer_signal, &before);
    return sigismember(&before, SIGALRM) == 1;
}

void interrupts_restore(uint32_t before)
{
    sigprocmask(before != 0u ? SIG_BLOCK : SIG_UNBLOCK, &timer_signal, NULL);
}

static void on_timer(int number)
{
    (void)number;
    if (readings < READINGS) {
        sampler_on_reading((level_sample_t)readings);
        readings = readings + 1;
    }
}

int main(void)
{
    const struct sigaction action = {.sa_handler = on_timer};
    const struct itimerval often = {{0, 100}, {0, 100}};
    long good = 0, wrong = 0;

    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGALRM);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    while (readings < READINGS) {
        level_result_t result;
        if (sampler_read(&result) == LEVEL_OK) {
            const int is_right = fabs(result.rate * LEVEL_RATE_SCALE - 1000.0) <= LEVEL_RATE_MAX_ERROR;
            good += is_right;
            wrong += !is_right;
        }
    }
    interrupts_off();
    printf("%ld reads gave 1000 mm/s, and %ld did not\n", good, wrong);
    return wrong != 0;
}
