/* UART0 of the nRF51 and nRF52, without DMA. Pin n of port 1 is numbered 32 + n. */
#include "mcufit_loop.h"

#define TASKS_HFCLKSTART MCUFIT_REGISTER(0x40000000u)
#define EVENTS_HFCLKSTARTED MCUFIT_REGISTER(0x40000100u)

#define GPIO(pin, offset) MCUFIT_REGISTER(0x50000000u + 0x300u * ((pin) / 32u) + (offset))
#define OUTSET(pin) GPIO(pin, 0x508u)
#define PIN_CNF(pin) GPIO(pin, 0x700u + 4u * ((pin) % 32u))
#define PIN_OUTPUT 0x3u
#define PIN_INPUT_PULLED_UP 0xCu

#define TASKS_STARTRX MCUFIT_REGISTER(0x40002000u)
#define TASKS_STARTTX MCUFIT_REGISTER(0x40002008u)
#define EVENTS_RXDRDY MCUFIT_REGISTER(0x40002108u)
#define EVENTS_TXDRDY MCUFIT_REGISTER(0x4000211Cu)
#define ENABLE MCUFIT_REGISTER(0x40002500u)
#define PSELTXD MCUFIT_REGISTER(0x4000250Cu)
#define PSELRXD MCUFIT_REGISTER(0x40002514u)
#define RXD MCUFIT_REGISTER(0x40002518u)
#define TXD MCUFIT_REGISTER(0x4000251Cu)
#define BAUDRATE MCUFIT_REGISTER(0x40002524u)
#define CONFIG MCUFIT_REGISTER(0x4000256Cu)
#define UART_ENABLED 4u

#if MCUFIT_BAUD != 115200
#error "the nrf driver runs at 115200 baud only"
#endif
#define BAUD_115200 0x01D7E000u

#if NRF_SERIES == 52
#define PART MCUFIT_REGISTER(0x10000130u)
#define REVISION MCUFIT_REGISTER(0x10000134u)
#define UICR_APPROTECT MCUFIT_REGISTER(0x10001208u)
#define APPROTECT_DISABLE MCUFIT_REGISTER(0x40000558u)
#define ICACHECNF MCUFIT_REGISTER(0x4001E540u)
#define CACHE_ENABLED 1u

enum {
    NRF52832 = 0x06,
    NRF52840 = 0x08,
    NRF52810 = 0x0A,
    NRF52833 = 0x0D,
    NRF52811 = 0x0E,
    NRF52805 = 0x0F,
    NRF52820 = 0x10
};

/* Later revisions lock the debug port at every reset unless firmware passes on what the UICR allows.
 * Opening it again would cost a mass erase. They are those of nrfx's nrf52_configuration_249. */
static void keep_debug_port_open(void)
{
    static const struct {
        uint8_t part;
        uint8_t first_revision;
    } locking[] = {{NRF52805, 1}, {NRF52810, 2}, {NRF52811, 1}, {NRF52820, 3},
                   {NRF52832, 7}, {NRF52833, 1}, {NRF52840, 5}};
    for (unsigned i = 0; i < sizeof locking / sizeof locking[0]; i++) {
        if ((PART == locking[i].part) && (REVISION >= locking[i].first_revision)) {
            APPROTECT_DISABLE = UICR_APPROTECT;
        }
    }
}

/* It is off at reset, and without it cycles would include the flash's wait states. Only these parts have one. */
static void enable_instruction_cache(void)
{
    const uint32_t part = PART;
    if ((part == NRF52832) || (part == NRF52833) || (part == NRF52840)) {
        ICACHECNF = CACHE_ENABLED;
    }
}
#endif

void mcufit_port_init(void)
{
#if NRF_SERIES == 52
    keep_debug_port_open();
    enable_instruction_cache();
#endif
    EVENTS_HFCLKSTARTED = 0;
    TASKS_HFCLKSTART = 1; /* the crystal, for an accurate baud rate */
    while (EVENTS_HFCLKSTARTED == 0u) {
    }

    OUTSET(TX_PIN) = 1u << (TX_PIN % 32u);
    PIN_CNF(TX_PIN) = PIN_OUTPUT;
    PIN_CNF(RX_PIN) = PIN_INPUT_PULLED_UP;
    PSELTXD = TX_PIN;
    PSELRXD = RX_PIN;
    BAUDRATE = BAUD_115200;
    CONFIG = 0;
    ENABLE = UART_ENABLED;
    TASKS_STARTTX = 1;
    TASKS_STARTRX = 1;
}

uint8_t mcufit_port_read(void)
{
    while (EVENTS_RXDRDY == 0u) {
    }
    EVENTS_RXDRDY = 0; /* first, as reading RXD raises the next byte's event */
    return (uint8_t)RXD;
}

void mcufit_port_write(uint8_t byte)
{
    EVENTS_TXDRDY = 0;
    TXD = byte;
    while (EVENTS_TXDRDY == 0u) {
    }
}
