/* The command loop that `mcufit hil` talks to. It needs no interrupt, heap or timer, so it can be
 * dropped into any firmware: call mcufit_loop_init once, then pass it every byte received. */
#ifndef MCUFIT_LOOP_H
#define MCUFIT_LOOP_H

#include <stdint.h>

#include "mcufit_config.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `arena` holds each call's arguments: at least MCUFIT_ARENA_BYTES, on an 8-byte boundary. */
void mcufit_loop_init(void *arena, uint32_t bytes);

/* Takes one byte. The byte that ends a request runs it and sends the reply before this returns. */
void mcufit_loop_feed(uint8_t byte);

/* Answers the request in progress with a hard fault at `pc`. The loop can then be fed again. */
void mcufit_loop_fault(uint32_t pc);

/* What the board supplies. */

/* Sends one byte, waiting for room if need be. */
void mcufit_port_write(uint8_t byte);

/* Only mcufit's own start-up code calls these two. The second waits for a byte. */
void mcufit_port_init(void);
uint8_t mcufit_port_read(void);

/* The core cycles from start to stop, or MCUFIT_NO_CYCLES if they cannot be told. */
#define MCUFIT_NO_CYCLES UINT32_C(0xFFFFFFFF)
void mcufit_counter_start(void);
uint32_t mcufit_counter_stop(void);

#define MCUFIT_REGISTER(address) (*(volatile uint32_t *)(uintptr_t)(address))

#ifdef __cplusplus
}
#endif

#endif /* MCUFIT_LOOP_H */
