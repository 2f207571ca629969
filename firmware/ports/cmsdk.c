/* Arm's CMSDK APB UART, as on the MPS2 and MPS3 boards. */
#include "mcufit_loop.h"

#define DATA MCUFIT_REGISTER(UART_BASE + 0x00u)
#define STATE MCUFIT_REGISTER(UART_BASE + 0x04u)
#define CTRL MCUFIT_REGISTER(UART_BASE + 0x08u)
#define BAUDDIV MCUFIT_REGISTER(UART_BASE + 0x10u)

#define STATE_TX_FULL (1u << 0)
#define STATE_RX_FULL (1u << 1)
#define CTRL_TX_AND_RX 3u

void mcufit_port_init(void)
{
    BAUDDIV = (CLOCK_HZ + MCUFIT_BAUD / 2u) / MCUFIT_BAUD;
    CTRL = CTRL_TX_AND_RX;
}

uint8_t mcufit_port_read(void)
{
    while ((STATE & STATE_RX_FULL) == 0u) {
    }
    return (uint8_t)DATA;
}

void mcufit_port_write(uint8_t byte)
{
    while ((STATE & STATE_TX_FULL) != 0u) {
    }
    DATA = byte;
}
