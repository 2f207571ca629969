/* A frame is tag (4 bytes), kind (1), body and CRC-32 (4), little-endian and COBS-encoded between
 * two zeros. A reply repeats its request's tag. mcufit/hardware/link.py is the other end. */
#include "mcufit_loop.h"

#include <stdbool.h>

#define PROTOCOL 1u
#define HEAD_BYTES 5u
#define CRC_BYTES 4u
#define FRAME_BYTES (HEAD_BYTES + MCUFIT_BODY_BYTES + CRC_BYTES)
#define MAX_WORDS 8u
#define GUARD_BYTES 32u
#define FILL 0xA5u
#define NO_FUNCTION 0xFFFFu
#define SPINS 1000u

enum { HELLO = 1, WRITE, RUN, READ };
enum { DONE = 0x80, NO_SESSION, REFUSED, HARD_FAULT, OVERRUN };

/* The host writes this at the start of the arena, then the inputs. The output comes last. */
typedef struct {
    uint32_t function;
    uint32_t pointers; /* bit i is set if words[i] is an offset in the arena */
    uint32_t output;
    uint32_t output_bytes;
    uint32_t words[MAX_WORDS];
} call_t;

int mcufit_invoke(unsigned function, const uintptr_t *words);

static uint8_t *arena;
static uint32_t arena_bytes;
static uint8_t request[FRAME_BYTES];
static uint32_t request_bytes;
static uint8_t block_left;
static bool zero_follows;
static uint8_t reply[FRAME_BYTES]; /* kept, so that a repeated request is answered and not run again */
static uint32_t reply_bytes;
static uint32_t last_tag;
static bool in_session;
static uint32_t overhead = MCUFIT_NO_CYCLES;

static uint32_t get32(const uint8_t *bytes)
{
    return bytes[0] | ((uint32_t)bytes[1] << 8) | ((uint32_t)bytes[2] << 16) | ((uint32_t)bytes[3] << 24);
}

static uint32_t crc32(const uint8_t *bytes, uint32_t count)
{
    static const uint32_t table[16] = {
        0x00000000u, 0x1DB71064u, 0x3B6E20C8u, 0x26D930ACu, 0x76DC4190u, 0x6B6B51F4u, 0x4DB26158u, 0x5005713Cu,
        0xEDB88320u, 0xF00F9344u, 0xD6D6A3E8u, 0xCB61B38Cu, 0x9B64C2B0u, 0x86D3D2D4u, 0xA00AE278u, 0xBDBDF21Cu};
    uint32_t crc = 0xFFFFFFFFu;
    for (uint32_t i = 0; i < count; i++) {
        crc ^= bytes[i];
        crc = (crc >> 4) ^ table[crc & 15u];
        crc = (crc >> 4) ^ table[crc & 15u];
    }
    return ~crc;
}

static void copy(uint8_t *to, const uint8_t *from, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

/* Appends as many of the bytes as a body has room for. */
static void put(const uint8_t *bytes, uint32_t count)
{
    const uint32_t room = HEAD_BYTES + MCUFIT_BODY_BYTES - reply_bytes;
    const uint32_t taken = (count < room) ? count : room;
    copy(&reply[reply_bytes], bytes, taken);
    reply_bytes += taken;
}

static void put32(uint32_t value)
{
    for (unsigned shift = 0; shift < 32u; shift += 8u) {
        reply[reply_bytes++] = (uint8_t)(value >> shift);
    }
}

static void begin_reply(uint8_t kind)
{
    reply_bytes = 0;
    put32(last_tag);
    reply[reply_bytes++] = kind;
}

static void send_reply(void)
{
    mcufit_port_write(0);
    for (uint32_t start = 0; start <= reply_bytes;) {
        uint32_t run = 0;
        while ((run < 254u) && (start + run < reply_bytes) && (reply[start + run] != 0u)) {
            run++;
        }
        mcufit_port_write((uint8_t)(run + 1u));
        for (uint32_t i = 0; i < run; i++) {
            mcufit_port_write(reply[start + i]);
        }
        start += (run == 254u) ? run : run + 1u;
    }
    mcufit_port_write(0);
}

static void end_reply(void)
{
    put32(crc32(reply, reply_bytes));
    send_reply();
}

/* Interrupts are held off, so that a count is the kernel's alone. */
__attribute__((noinline)) static uint32_t timed(int (*job)(unsigned, const uintptr_t *), unsigned argument,
                                                const uintptr_t *words, int *status)
{
    uint32_t mask;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(mask) : : "memory");
    mcufit_counter_start();
    *status = job(argument, words);
    const uint32_t cycles = mcufit_counter_stop();
    __asm__ volatile("msr primask, %0" : : "r"(mask) : "memory");
    return cycles;
}

#define SPIN(name, body)                                                                                  \
    static int name(unsigned count, const uintptr_t *words)                                               \
    {                                                                                                     \
        (void)words;                                                                                      \
        __asm__ volatile(".syntax unified\n 1: " body "\n subs %0, #1\n bne 1b" : "+l"(count) : : "cc"); \
        return 0;                                                                                         \
    }
SPIN(spin_light, "adds %0, #1\n subs %0, #1")
SPIN(spin_heavy, "push {r0-r7}\n pop {r0-r7}")

static uint32_t fastest(int (*job)(unsigned, const uintptr_t *), unsigned argument)
{
    const uintptr_t words[MAX_WORDS] = {0};
    uint32_t least = MCUFIT_NO_CYCLES;
    for (unsigned i = 0; i < 4u; i++) {
        int status;
        const uint32_t cycles = timed(job, argument, words, &status);
        least = (cycles < least) ? cycles : least;
    }
    return least;
}

/* An emulator's timer stands still, or follows the host's clock or the instruction count. Of two
 * loops of four instructions, only silicon takes whole cycles longer over the one that moves 16 words. */
static bool counts_cycles(void)
{
    const uint32_t light = fastest(spin_light, SPINS);
    const uint32_t heavy = fastest(spin_heavy, SPINS);
    return (light >= SPINS) && (light <= 64u * SPINS) && (heavy >= light + 2u * SPINS) && (heavy <= 256u * SPINS);
}

static void greet(void)
{
    static const uint8_t fingerprint[] = MCUFIT_FINGERPRINT;
    overhead = counts_cycles() ? fastest(mcufit_invoke, NO_FUNCTION) : MCUFIT_NO_CYCLES;
    in_session = true;
    put32(PROTOCOL);
    put32(MCUFIT_BODY_BYTES);
    put32(arena_bytes);
    put(fingerprint, sizeof fingerprint);
}

static bool in_arena(uint32_t offset, uint32_t count)
{
    return (offset <= arena_bytes) && (count <= arena_bytes - offset);
}

static bool run_call(void)
{
    call_t call;
    copy((uint8_t *)&call, arena, sizeof call);
    if (!in_arena(call.output, call.output_bytes) || !in_arena(call.output + call.output_bytes, GUARD_BYTES)) {
        return false;
    }
    uintptr_t words[MAX_WORDS];
    for (unsigned i = 0; i < MAX_WORDS; i++) {
        words[i] = call.words[i] + ((((call.pointers >> i) & 1u) != 0u) ? (uintptr_t)arena : 0u);
    }
    uint8_t *const output = &arena[call.output];
    for (uint32_t i = 0; i < call.output_bytes + GUARD_BYTES; i++) {
        output[i] = FILL;
    }

    int status;
    const uint32_t cycles = timed(mcufit_invoke, (unsigned)call.function, words, &status);

    for (uint32_t i = 0; i < GUARD_BYTES; i++) {
        if (output[call.output_bytes + i] != FILL) {
            begin_reply(OVERRUN);
            return true;
        }
    }
    put32((uint32_t)status);
    if ((overhead == MCUFIT_NO_CYCLES) || (cycles == MCUFIT_NO_CYCLES)) {
        put32(MCUFIT_NO_CYCLES);
    } else {
        put32((cycles > overhead) ? cycles - overhead : 0u);
    }
    put(output, call.output_bytes);
    return true;
}

/* WRITE and RUN carry an offset and the bytes to put there; READ, an offset and a count. */
static bool obey(uint8_t kind, const uint8_t *body, uint32_t count)
{
    if (((kind == WRITE) || (kind == RUN)) && (count >= 4u) && in_arena(get32(body), count - 4u)) {
        copy(&arena[get32(body)], &body[4], count - 4u);
        return (kind == WRITE) || run_call();
    }
    if ((kind == READ) && (count == 8u) && in_arena(get32(body), get32(&body[4]))) {
        put(&arena[get32(body)], get32(&body[4]));
        return true;
    }
    return false;
}

static void answer(uint32_t tag, uint8_t kind, const uint8_t *body, uint32_t count)
{
    if (in_session && (tag == last_tag)) {
        send_reply();
        return;
    }
    if (in_session && (kind != HELLO) && (tag != last_tag + 1u)) {
        return; /* a late copy of an earlier request */
    }
    last_tag = tag;
    begin_reply(DONE);
    if (kind == HELLO) {
        greet();
    } else if (!in_session) {
        begin_reply(NO_SESSION);
    } else if (!obey(kind, body, count)) {
        begin_reply(REFUSED);
    }
    end_reply();
}

static void keep(uint8_t byte)
{
    if (request_bytes < FRAME_BYTES) {
        request[request_bytes] = byte;
    }
    if (request_bytes <= FRAME_BYTES) {
        request_bytes++;
    }
}

void mcufit_loop_init(void *memory, uint32_t bytes)
{
    arena = (uint8_t *)memory;
    arena_bytes = bytes;
    in_session = false;
}

void mcufit_loop_feed(uint8_t byte)
{
    if (byte == 0u) {
        const uint32_t count = request_bytes;
        const bool whole = (block_left == 0u) && (count >= HEAD_BYTES + CRC_BYTES) && (count <= FRAME_BYTES);
        request_bytes = 0;
        block_left = 0;
        zero_follows = false;
        if (whole && (request[4] < DONE) && (crc32(request, count - CRC_BYTES) == get32(&request[count - CRC_BYTES]))) {
            answer(get32(request), request[4], &request[HEAD_BYTES], count - HEAD_BYTES - CRC_BYTES);
        }
    } else if (block_left != 0u) {
        keep(byte);
        block_left--;
    } else {
        if (zero_follows) {
            keep(0);
        }
        block_left = (uint8_t)(byte - 1u);
        zero_follows = byte != 255u;
    }
}

void mcufit_loop_fault(uint32_t pc)
{
    begin_reply(HARD_FAULT);
    put32(pc);
    end_reply();
}
