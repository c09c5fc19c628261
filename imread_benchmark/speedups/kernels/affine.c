/* Pillow's bilinear and bicubic affine transform, in its doubles, with all channels at once. */
#include "simd.h"

enum { CHUNK = 64 };
enum { OUTSIDE, AT_EDGE, INSIDE };

typedef double Doubles __attribute__((vector_size(32)));
typedef uint32_t Words __attribute__((vector_size(32)));

/* Where in the input some output pixels lie. */
typedef struct {
    int32_t where[CHUNK], left[CHUNK], top[CHUNK];
    double across[CHUNK], down[CHUNK];
} Places;

/* Under these exponents each of a pixel's three bytes counts in ones, just where it lies. */
static const Doubles BIAS = {0x1p52, 0x1p44, 0x1p36, 0};

/* Vectors go by pointer, since the two paths would pass them differently. */
INLINE void read_biased(Doubles *result, const uint8_t *row, int x) {
    uint32_t pixel = ((const Pixel *)row)[x];
    *result = (Doubles)((pixel & (Words){0xff, 0, 0xff00, 0, 0xff0000, 0, 0, 0}) | (Words)BIAS);
}

/* Whole numbers add up exactly in any order, so their bias cancels in differences. */
INLINE void along_row(Doubles *result, const uint8_t *row, const int xs[4], double part,
                      int is_cubic) {
    Doubles a, b, c, d;
    read_biased(&a, row, xs[0]), read_biased(&b, row, xs[1]);
    read_biased(&c, row, xs[2]), read_biased(&d, row, xs[3]);
    Doubles start = b - BIAS, cube = (b - a) + (d - c);
    if (part == 0) *result = start;
    else if (is_cubic) *result = start + part * (c - a + part * (a - b - cube + part * cube));
    else *result = start + (c - b) * part;
}

INLINE void sample(Doubles *result, const Rows *in, const Places *places, int at, int is_cubic,
                   int is_at_edge) {
    int left = places->left[at], top = places->top[at], xs[4];
    double across = places->across[at], down = places->down[at];
    const uint8_t *rows[4];
    for (int i = 0; i < 4; i++) {
        xs[i] = is_at_edge ? CLAMP(left + i - 1, 0, in->width - 1) : left + i - 1;
        rows[i] = in->rows[is_at_edge ? CLAMP(top + i - 1, 0, in->height - 1) : top + i - 1];
    }
    /* A shear or a shift falls on whole rows, or on whole columns. */
    if (down == 0) return along_row(result, rows[1], xs, across, is_cubic);
    Doubles a, b, c, d;
    along_row(&a, rows[0], xs, across, is_cubic), along_row(&b, rows[1], xs, across, is_cubic);
    along_row(&c, rows[2], xs, across, is_cubic), along_row(&d, rows[3], xs, across, is_cubic);
    Doubles square = 2 * (a - b) + c - d, cube = b - a - c + d;
    if (is_cubic) *result = b + down * (c - a + down * (square + down * cube));
    else *result = b + (c - b) * down;
}

INLINE void locate(Places *restrict places, const Rows *in, const double *m, int x, int y) {
    int columns = in->width, rows = in->height;
    double width = columns, height = rows, us[CHUNK], vs[CHUNK];
    for (int i = 0; i < CHUNK; i++) {
        double u = m[0] * (x + i + 0.5) + m[1] * (y + 0.5) + m[2];
        double v = m[3] * (x + i + 0.5) + m[4] * (y + 0.5) + m[5];
        us[i] = u < 0 ? -1 : MIN(u, width), vs[i] = v < 0 ? -1 : MIN(v, height);
    }
    for (int i = 0; i < CHUNK; i++) {
        double u = us[i] - 0.5, v = vs[i] - 0.5;
        int column = us[i], row = vs[i], left = __builtin_floor(u), top = __builtin_floor(v);
        int is_seen = (0 <= column) & (column < columns) & (0 <= row) & (row < rows);
        int has_room = (0 < left) & (left < columns - 2) & (0 < top) & (top < rows - 2);
        places->where[i] = is_seen + has_room;
        places->left[i] = left, places->across[i] = u - left;
        places->top[i] = top, places->down[i] = v - top;
    }
}

INLINE void transform(const Rows *in, const Rows *out, const double *matrix, int is_cubic) {
    const Rows source = *in;
    Doubles values[CHUNK] = {0};
    for (int y = 0; y < out->height; y++)
        for (int x = 0; x < out->width; x += CHUNK) {
            int count = MIN(CHUNK, out->width - x);
            Places places;
            locate(&places, &source, matrix, x, y);
            for (int i = 0; i < count; i++)
                if (places.where[i] == INSIDE) sample(values + i, &source, &places, i, is_cubic, 0);
                else if (places.where[i]) sample(values + i, &source, &places, i, is_cubic, 1);
            uint8_t bytes[4 * CHUNK];
            for (int i = 0; i < 4 * CHUNK; i++) {
                int16_t whole = (int)((double *)values)[i];
                bytes[i] = CLAMP(whole, 0, 255);
            }
            Pixel *target = (Pixel *)out->rows[y] + x;
            for (int i = 0; i < count; i++) {
                uint32_t taken = places.where[i] ? 0xffffff : 0;
                target[i] = (((Pixel *)bytes)[i] & taken) | (target[i] & ~taken);
            }
        }
}

/* RGB. `matrix` leads from output to input. What falls outside the input is left as it is. */
AVX2_KERNEL(affine, (const Rows *in, const Rows *out, const double *matrix, int is_cubic), in, out,
            matrix, is_cubic) {
    if (is_cubic) transform(in, out, matrix, 1);
    else transform(in, out, matrix, 0);
    return DONE;
}
