/* AVX2 is chosen at run time. Other processors take the portable path. */
#pragma once
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "rows.h"

#define INLINE static inline __attribute__((always_inline))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

#ifdef __x86_64__
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2")))
#else
#define AVX2
#endif

extern int use_avx2; /* Tests clear it, to take the portable path. */

#define DISPATCH(name, parameters, arguments, otherwise)                                \
    INLINE int name##_body parameters;                                                  \
    AVX2 static int name##_avx2 parameters { return name##_body arguments; }            \
    int name parameters { return use_avx2 ? name##_avx2 arguments : otherwise; }        \
    INLINE int name##_body parameters

/* Opens the body of a function that is compiled once for each path. */
#define KERNEL(name, parameters, ...) \
    DISPATCH(name, parameters, (__VA_ARGS__), name##_body(__VA_ARGS__))

/* The same, for one that is no faster than the original without AVX2. */
#define AVX2_KERNEL(name, parameters, ...) DISPATCH(name, parameters, (__VA_ARGS__), REFUSED)

/* What a kernel returns. After REFUSED its output is not to be used. */
enum { DONE, REFUSED };

/* A pixel of four bytes, with the first as the lowest. Rows need not be aligned. */
typedef uint32_t Pixel __attribute__((aligned(1), may_alias));
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pixels are read as little-endian");

INLINE size_t row_bytes(const Rows *image) { return (size_t)image->width * image->pixel_size; }

/* One block, for `free(image.rows)`. Without memory, `rows` is NULL. */
INLINE Rows new_rows(int width, int height, int pixel_size) {
    Rows image = {NULL, width, height, pixel_size};
    image.rows = malloc(height * (sizeof(uint8_t *) + row_bytes(&image)));
    for (int y = 0; image.rows && y < height; y++)
        image.rows[y] = (uint8_t *)(image.rows + height) + y * row_bytes(&image);
    return image;
}
