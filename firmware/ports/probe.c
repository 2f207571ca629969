/* In place of a UART, a mailbox in RAM that the host reads and writes through the debug port.
 * mcufit/hardware/probe/mailbox.py is the other end. */
#include "mcufit_loop.h"

#define WIRE_BYTES (MCUFIT_BODY_BYTES + 12u) /* a whole frame, encoded */

enum { STARTING, HOSTS_TURN, CHIPS_TURN };

/* Only the side whose turn it is may write, and it writes `turn` last. */
volatile struct {
    uint32_t turn;
    uint32_t count; /* of the request on the chip's turn, and of the reply on the host's */
    uint8_t request[WIRE_BYTES];
    uint8_t reply[WIRE_BYTES];
} mcufit_mailbox;

static uint32_t request_bytes, taken_bytes, reply_bytes;

static void barrier(void)
{
    __asm__ volatile("dsb" : : : "memory");
}

static void await_request(void)
{
    mcufit_mailbox.count = reply_bytes;
    barrier();
    mcufit_mailbox.turn = HOSTS_TURN;
    do {
#ifdef MCUFIT_WATCHDOG_REGISTER
        MCUFIT_REGISTER(MCUFIT_WATCHDOG_REGISTER) = MCUFIT_WATCHDOG_VALUE;
#endif
        barrier();
    } while (mcufit_mailbox.turn != CHIPS_TURN);
    barrier();
    const uint32_t count = mcufit_mailbox.count;
    request_bytes = (count < WIRE_BYTES) ? count : WIRE_BYTES;
    taken_bytes = 0;
    reply_bytes = 0;
}

void mcufit_port_init(void)
{
}

uint8_t mcufit_port_read(void)
{
    while (taken_bytes == request_bytes) {
        await_request();
    }
    return mcufit_mailbox.request[taken_bytes++];
}

void mcufit_port_write(uint8_t byte)
{
    if (reply_bytes < WIRE_BYTES) {
        mcufit_mailbox.reply[reply_bytes++] = byte;
    }
}
