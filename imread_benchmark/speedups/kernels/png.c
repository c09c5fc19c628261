/* Undo the filters of an inflated 8-bit RGB or RGBA PNG. */
#include "simd.h"

typedef uint8_t Bytes __attribute__((vector_size(4)));
typedef int16_t Lanes __attribute__((vector_size(8)));
enum { NONE, SUB, UP, AVERAGE, PAETH };

INLINE Lanes absolute(Lanes value) { return (value ^ (value >> 15)) - (value >> 15); }

INLINE Lanes choose(Lanes is_first, Lanes first, Lanes second) {
    return (is_first & first) | (~is_first & second);
}

INLINE Lanes paeth(Lanes left, Lanes up, Lanes corner) {
    Lanes to_left = absolute(up - corner), to_up = absolute(left - corner);
    Lanes to_corner = absolute(left + (up - corner - corner));
    Lanes other = choose(to_up > to_corner, corner, up);
    return choose((to_left > to_up) | (to_left > to_corner), other, left);
}

/* `row` holds the row above, and then this one. It reads four bytes of each pixel. */
INLINE void unfilter(const uint8_t *in, Lanes *row, int width, int channels, int filter) {
    Lanes left = {0}, corner = {0};
    for (int x = 0; x < width; x++) {
        Bytes stored;
        memcpy(&stored, in + (size_t)x * channels, sizeof stored);
        Lanes up = row[x], value = __builtin_convertvector(stored, Lanes);
        if (filter == SUB) value += left;
        if (filter == UP) value += up;
        if (filter == AVERAGE) value += (left + up) >> 1;
        if (filter == PAETH) value += paeth(left, up, corner);
        row[x] = left = value & 255;
        corner = up;
    }
}

INLINE void put(const Lanes *row, uint8_t *out, int width, int channels, int size, int swaps) {
    const int16_t *in = (const int16_t *)row;
    for (size_t x = 0; x < (size_t)width; x++) {
        out[size * x] = in[4 * x + (swaps ? 2 : 0)];
        out[size * x + 1] = in[4 * x + 1];
        out[size * x + 2] = in[4 * x + (swaps ? 0 : 2)];
        if (size == 4) out[size * x + 3] = channels == 4 ? in[4 * x + 3] : 255;
    }
}

/* Pixels of three bytes are for OpenCV, so they must be swapped to BGR. */
KERNEL(png_unfilter, (const uint8_t *in, size_t length, int channels, const Rows *out, int swaps),
       in, length, channels, out, swaps) {
    int width = out->width, size = out->pixel_size;
    if (width < 1 || out->height < 1 || (channels != 3 && channels != 4)) return REFUSED;
    size_t stride = 1 + (size_t)width * channels;
    if (length != stride * out->height || !(size == 4 || (size == 3 && swaps))) return REFUSED;
    Lanes *row = calloc(width, sizeof *row);
    uint8_t *last = calloc(stride + 1, 1); /* With a byte to spare, for its last pixel. */
    int y = 0;
    for (; row && last && y < out->height && *in <= PAETH; y++, in += stride) {
        const uint8_t *line = (y < out->height - 1 ? in : memcpy(last, in, stride));
        if (*in == NONE) unfilter(line + 1, row, width, channels, NONE);
        if (*in == SUB) unfilter(line + 1, row, width, channels, SUB);
        if (*in == UP) unfilter(line + 1, row, width, channels, UP);
        if (*in == AVERAGE) unfilter(line + 1, row, width, channels, AVERAGE);
        if (*in == PAETH) unfilter(line + 1, row, width, channels, PAETH);
        if (size == 3) put(row, out->rows[y], width, 3, 3, 1);
        else if (channels == 3) put(row, out->rows[y], width, 3, 4, 0);
        else if (swaps) put(row, out->rows[y], width, 4, 4, 1);
        else put(row, out->rows[y], width, 4, 4, 0);
    }
    free(row);
    free(last);
    return y == out->height ? DONE : REFUSED;
}
