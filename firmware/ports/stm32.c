/* An STM32 USART on the reset clock, with both pins on one GPIO port. GENERATION is 1 for the F1,
 * 2 for parts with SR and DR (F2, F4), and 3 for those with ISR, RDR and TDR (G0, G4, L4, H7). */
#include "mcufit_loop.h"

#define GPIO(offset) MCUFIT_REGISTER(GPIO_BASE + (offset))
#define USART(offset) MCUFIT_REGISTER(USART_BASE + (offset))

#if GENERATION == 3
#define CR1 USART(0x00u)
#define CR3 USART(0x08u)
#define BRR USART(0x0Cu)
#define STATUS USART(0x1Cu)
#define RDR USART(0x24u)
#define TDR USART(0x28u)
#define CR1_UE (1u << 0)
#define CR3_OVRDIS (1u << 12)
#else
#define STATUS USART(0x00u)
#define RDR USART(0x04u)
#define TDR USART(0x04u)
#define BRR USART(0x08u)
#define CR1 USART(0x0Cu)
#define CR1_UE (1u << 13)
#endif
#define CR1_RE (1u << 2)
#define CR1_TE (1u << 3)
#define STATUS_RXNE (1u << 5)
#define STATUS_TXE (1u << 7)

static void enable_clock(volatile uint32_t *enables, uint32_t bit)
{
    *enables |= 1u << bit;
    (void)*enables; /* gives the clock time to arrive */
}

/* Only this pin's field changes: others keep the debug port, and some reset to all ones. */
static void set_field(volatile uint32_t *registers, uint32_t width, uint32_t pin, uint32_t value)
{
    volatile uint32_t *const word = &registers[pin * width / 32u];
    const uint32_t shift = pin * width % 32u;
    *word = (*word & ~(((1u << width) - 1u) << shift)) | (value << shift);
}

static void connect_pins(void)
{
#if GENERATION == 1
    set_field(&GPIO(0x00u), 4, TX_PIN, 0xAu); /* CRL, CRH: alternate function, push-pull, 2 MHz */
    set_field(&GPIO(0x00u), 4, RX_PIN, 0x8u); /* input, pulled */
    GPIO(0x10u) = 1u << RX_PIN;               /* BSRR: up */
#else
    set_field(&GPIO(0x20u), 4, TX_PIN, PIN_FUNCTION); /* AFRL, AFRH */
    set_field(&GPIO(0x20u), 4, RX_PIN, PIN_FUNCTION);
    set_field(&GPIO(0x0Cu), 2, RX_PIN, 1u); /* PUPDR: up */
    set_field(&GPIO(0x00u), 2, TX_PIN, 2u); /* MODER: alternate function */
    set_field(&GPIO(0x00u), 2, RX_PIN, 2u);
#endif
}

void mcufit_port_init(void)
{
    enable_clock(&MCUFIT_REGISTER(GPIO_CLOCK_REGISTER), GPIO_CLOCK_BIT);
    enable_clock(&MCUFIT_REGISTER(USART_CLOCK_REGISTER), USART_CLOCK_BIT);
    connect_pins();
    BRR = (CLOCK_HZ + MCUFIT_BAUD / 2u) / MCUFIT_BAUD;
#if GENERATION == 3
    CR3 = CR3_OVRDIS; /* the checksum finds a lost byte; older parts clear an overrun as they are read */
#endif
    CR1 = CR1_UE | CR1_TE | CR1_RE;
}

uint8_t mcufit_port_read(void)
{
    while ((STATUS & STATUS_RXNE) == 0u) {
    }
    return (uint8_t)RDR;
}

void mcufit_port_write(uint8_t byte)
{
    while ((STATUS & STATUS_TXE) == 0u) {
    }
    TDR = byte;
}
