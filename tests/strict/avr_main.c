/* Makes the calls that script.bin lists, and prints each reply in hexadecimal. test_avr.py writes it. */
#include <avr/interrupt.h>
#include <avr/pgmspace.h>
#include <avr/sleep.h>
#include <stdint.h>

typedef char int_has_16_bits[(sizeof(int) == 2) ? 1 : -1];

#define uintptr_t uint32_t /* an argument's value may be wider than a pointer */
#include "mcufit_harness.c"

__asm__(".section .progmem.data\nscript: .incbin \"script.bin\"\n.balign 2\n.text");
extern const uint8_t script[];

enum { VALUE, INPUT, OUTPUT, END = 255 };

static const uint8_t *cursor = script;
static uint8_t buffers[6000];

static uint32_t take(uint8_t bytes)
{
    uint32_t value = 0;
    memcpy_P(&value, cursor, bytes);
    cursor += bytes;
    return value;
}

static void put(char character)
{
    __builtin_avr_delay_cycles(100); /* a byte takes 80, and simavr sleeps whenever the UART is polled */
    UDR0 = character;
}

static void put_hex(uint8_t byte)
{
    put("0123456789ABCDEF"[byte >> 4]);
    put("0123456789ABCDEF"[byte & 15]);
}

int main(void)
{
    UCSR0A = _BV(U2X0);
    UCSR0B = _BV(TXEN0);
    for (uint8_t function; (function = take(1)) != END;) {
        uint32_t words[8];
        uint8_t *free = buffers, *output = buffers;
        uint16_t output_size = 0;
        for (uint8_t count = 0, role; (role = take(1)) != END; count++) {
            if (role == VALUE) {
                words[count] = take(4);
                continue;
            }
            const uint16_t size = take(2);
            if (role == OUTPUT) {
                output = free;
                output_size = size;
            }
            words[count] = (uint16_t)memcpy_P(free, cursor, size);
            cursor += size;
            free += size;
        }
        put_hex(mcufit_invoke(function, words));
        for (uint16_t i = 0; i < output_size; i++) {
            put_hex(output[i]);
        }
        put(';');
        put('\n');
    }
    cli();
    sleep_mode(); /* ends the simulation */
}
