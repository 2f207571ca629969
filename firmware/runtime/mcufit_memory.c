/* Compilers may call these to copy or clear a struct, and no C library is linked. The volatile
 * pointers keep each loop from being compiled into a call to itself. */
#include <stddef.h>
#include <stdint.h>

void *memmove(void *to, const void *from, size_t count);
void *memcpy(void *to, const void *from, size_t count);
void *memset(void *to, int value, size_t count);

void *memmove(void *to, const void *from, size_t count)
{
    volatile uint8_t *const target = to;
    const uint8_t *const source = from;
    for (size_t i = 0; i < count; i++) {
        const size_t at = ((uintptr_t)to < (uintptr_t)from) ? i : count - 1u - i;
        target[at] = source[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t count)
{
    return memmove(to, from, count);
}

void *memset(void *to, int value, size_t count)
{
    volatile uint8_t *const target = to;
    for (size_t i = 0; i < count; i++) {
        target[i] = (uint8_t)value;
    }
    return to;
}
