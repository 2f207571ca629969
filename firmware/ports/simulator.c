/* The simulated board's UART. It moves whole blocks, as a call into Python for each byte would be slow. */
#include "mcufit_loop.h"

#define BUFFER MCUFIT_REGISTER(0x40000000u)  /* write: the address of the block */
#define SEND MCUFIT_REGISTER(0x40000004u)    /* write: sends that many bytes of it */
#define RECEIVE MCUFIT_REGISTER(0x40000008u) /* read: waits for bytes, puts them there, and gives their count */

#define BLOCK_BYTES 8192u

static uint8_t received[BLOCK_BYTES], unsent[BLOCK_BYTES];
static uint32_t received_bytes, taken_bytes, unsent_bytes;

static void flush(void)
{
    __asm__ volatile("" : : : "memory");
    BUFFER = (uint32_t)(uintptr_t)unsent;
    SEND = unsent_bytes;
    unsent_bytes = 0;
}

void mcufit_port_init(void)
{
}

uint8_t mcufit_port_read(void)
{
    while (taken_bytes == received_bytes) {
        flush();
        BUFFER = (uint32_t)(uintptr_t)received;
        received_bytes = RECEIVE;
        taken_bytes = 0;
        __asm__ volatile("" : : : "memory");
    }
    return received[taken_bytes++];
}

void mcufit_port_write(uint8_t byte)
{
    if (unsent_bytes == BLOCK_BYTES) {
        flush();
    }
    unsent[unsent_bytes++] = byte;
}
