/* All that a board must supply. This one is for QEMU: on silicon, mcufit_port_init would also start
 * the UART's clock, route its pins and set MCUFIT_BAUD. */
#include "mcufit_loop.h"

#define DATA MCUFIT_REGISTER(UART_BASE + 0x00u)
#define FLAGS MCUFIT_REGISTER(UART_BASE + 0x18u)
#define LINE MCUFIT_REGISTER(UART_BASE + 0x2Cu)
#define CONTROL MCUFIT_REGISTER(UART_BASE + 0x30u)
#define RX_EMPTY (1u << 4)
#define TX_FULL (1u << 5)

void mcufit_port_init(void)
{
    LINE = 0x70u;     /* 8 bits, with FIFOs */
    CONTROL = 0x301u; /* on, both ways */
}

uint8_t mcufit_port_read(void)
{
    while ((FLAGS & RX_EMPTY) != 0u) {
    }
    return (uint8_t)DATA;
}

void mcufit_port_write(uint8_t byte)
{
    while ((FLAGS & TX_FULL) != 0u) {
    }
    DATA = byte;
}
