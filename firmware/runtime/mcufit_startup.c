/* From reset to the command loop, and back to it after a fault. No interrupt is ever enabled. */
#include <stddef.h>

#include "mcufit_loop.h"

#define VTOR MCUFIT_REGISTER(0xE000ED08u)
#define CPACR MCUFIT_REGISTER(0xE000ED88u)

/* Where the core stacks these on taking an exception. */
enum { FRAME_R0 = 0, FRAME_PC = 6, FRAME_XPSR = 7 };
#define XPSR_THUMB (1u << 24)
#define XPSR_PADDED (1u << 9)

extern uint32_t mcufit_data_load[], mcufit_data_start[], mcufit_data_end[];
extern uint32_t mcufit_bss_start[], mcufit_bss_end[];
extern uint32_t mcufit_arena_start[], mcufit_arena_end[], mcufit_stack_top[];

void mcufit_reset(void);
void mcufit_recover(void);

/* Moves to an empty stack, and never returns. r0 is left alone. */
#define RESTART_AT(function) \
    __asm__("ldr r1, =mcufit_stack_top\n mov sp, r1\n bl " #function "\n .ltorg")

static void serve(void)
{
    for (;;) {
        mcufit_loop_feed(mcufit_port_read());
    }
}

__attribute__((used)) static void report_fault(uint32_t pc)
{
    mcufit_loop_fault(pc);
    serve();
}

__attribute__((naked)) void mcufit_recover(void)
{
    RESTART_AT(report_fault);
}

/* Returning from the exception, where staying in it would do, lets the next fault be caught too. */
__attribute__((used)) static void return_to_recover(uint32_t *frame)
{
    frame[FRAME_R0] = frame[FRAME_PC];
    frame[FRAME_PC] = (uint32_t)(uintptr_t)mcufit_recover & ~1u;
    frame[FRAME_XPSR] = (frame[FRAME_XPSR] & XPSR_PADDED) | XPSR_THUMB;
}

/* A Cortex-M0 cannot move its vectors to RAM, so a debug probe catches its faults and resumes it here. */
__attribute__((naked)) static void mcufit_fault(void)
{
    __asm__("mov r0, sp\n ldr r1, =return_to_recover\n bx r1\n .ltorg");
}

__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    mcufit_stack_top,
    {mcufit_reset, mcufit_fault, mcufit_fault, mcufit_fault, mcufit_fault, mcufit_fault, mcufit_fault, NULL, NULL,
     NULL, mcufit_fault, mcufit_fault, NULL, mcufit_fault, mcufit_fault},
};

/* Apart from start(), so that no FPU or Helium instruction can come before the unit is on. */
__attribute__((noinline)) static void initialise(void)
{
    const uint32_t *from = mcufit_data_load;
    for (uint32_t *to = mcufit_data_start; to != mcufit_data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = mcufit_bss_start; to != mcufit_bss_end; to++) {
        *to = 0;
    }
    mcufit_port_init();
    mcufit_loop_init(mcufit_arena_start, (uint32_t)((uintptr_t)mcufit_arena_end - (uintptr_t)mcufit_arena_start));
    serve();
}

__attribute__((used)) static void start(void)
{
#if MCUFIT_HAS_VTOR
    VTOR = (uint32_t)(uintptr_t)&vectors;
#endif
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= 0xFu << 20;
#endif
    __asm__ volatile("dsb\n isb" : : : "memory");
    initialise();
}

/* An image in RAM is entered at its first byte, with the boot ROM's stack. */
__attribute__((naked, section(".entry"))) void mcufit_reset(void)
{
    RESTART_AT(start);
}
