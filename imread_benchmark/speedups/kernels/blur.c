/* Pillow's Gaussian blur and its SMOOTH filter. Input and output have one size. */
#include <math.h>

#include "simd.h"

enum { PASSES = 3, WIDEST = 4 /* a box's radius, for a sigma up to 5.4 */ };

/* A box of `2 * radius + 1` whole pixels, and a part of one more at each end. */
typedef struct {
    int radius;
    uint16_t whole[2], part[2]; /* Their weights, of 24 bits: the low half, and the high. */
} Box;

/* Three such boxes have the Gaussian's variance (Gwosdek et al., 2011). Floats are as Pillow's. */
static Box box_for(float sigma) {
    float variance = sigma * sigma / PASSES, length = sqrt(12.0 * variance + 1);
    float inner = floor((length - 1.0) / 2);
    float part = (2 * inner + 1) * (inner * (inner + 1) - 3 * variance);
    float radius = inner + part / (6 * (variance - (inner + 1) * (inner + 1)));
    uint32_t whole = (1 << 24) / (radius * 2 + 1);
    uint32_t rest = ((1 << 24) - (2 * (int)radius + 1) * whole) / 2;
    return (Box){radius, {whole, whole >> 16}, {rest, rest >> 16}};
}

/* `lines` are the `2 * radius + 3` that the box covers: rows, or one row at several offsets. */
INLINE void fixed_box_line(uint8_t *restrict target, uint8_t *const *lines, size_t length, Box box,
                           int radius) {
    uint16_t whole_low = box.whole[0], whole_high = box.whole[1];
    uint16_t part_low = box.part[0], part_high = box.part[1];
    const uint8_t *own[2 * WIDEST + 3];
    for (int line = 0; line < 2 * radius + 3; line++) own[line] = lines[line];
    for (size_t i = 0; i < length; i++) {
        uint16_t sum = 0, ends = own[0][i] + own[2 * radius + 2][i];
        for (int line = 1; line <= 2 * radius + 1; line++) sum += own[line][i];
        /* `(sum * whole + ends * part + 2^23) >> 24`, in halves, which multiply fastest. */
        uint16_t low = sum * whole_low, both_low = low + ends * part_low;
        uint16_t high = sum * whole_high + ends * part_high + (both_low < low) + 128;
        high += (uint16_t)((uint32_t)sum * whole_low >> 16);
        high += (uint16_t)((uint32_t)ends * part_low >> 16);
        target[i] = high >> 8;
    }
}

/* The loop vectorises only where the compiler knows the radius. */
INLINE void box_line(uint8_t *target, uint8_t *const *lines, size_t length, Box box) {
    if (box.radius == 0) fixed_box_line(target, lines, length, box, 0);
    else if (box.radius == 1) fixed_box_line(target, lines, length, box, 1);
    else if (box.radius == 2) fixed_box_line(target, lines, length, box, 2);
    else if (box.radius == 3) fixed_box_line(target, lines, length, box, 3);
    else fixed_box_line(target, lines, length, box, WIDEST);
}

KERNEL(gaussian_blur, (const Rows *in, const Rows *out, float sigma), in, out, sigma) {
    if (!(0 < sigma && sigma < 5.4) || in->width < 1) return REFUSED;
    Box box = box_for(sigma);
    int reach = box.radius + 1, size = in->pixel_size, height = in->height;
    size_t length = row_bytes(in);
    /* Its last row is where a row is padded with copies of its ends. */
    Rows spare = new_rows(in->width + 2 * reach, height + 1, size);
    if (!spare.rows) return REFUSED;
    uint8_t *lines[2 * WIDEST + 3], *padded = spare.rows[height];

    for (int i = 0; i <= 2 * reach; i++) lines[i] = padded + i * size;
    for (int y = 0; y < height; y++)
        for (int pass = 0; pass < PASSES; pass++) {
            const uint8_t *source = pass ? spare.rows[y] : in->rows[y];
            memcpy(lines[reach], source, length);
            for (int i = 0; i < reach * size; i++) {
                padded[i] = source[i & (size - 1)];
                lines[reach][length + i] = source[length - size + (i & (size - 1))];
            }
            box_line(spare.rows[y], lines, length, box);
        }
    for (int pass = 0; pass < PASSES; pass++) {
        const Rows *from = pass % 2 ? out : &spare, *to = pass % 2 ? &spare : out;
        for (int y = 0; y < height; y++) {
            for (int i = 0; i <= 2 * reach; i++)
                lines[i] = from->rows[CLAMP(y + i - reach, 0, height - 1)];
            box_line(to->rows[y], lines, length, box);
        }
    }
    free(spare.rows);
    return DONE;
}

/* Pillow's floats round as these integers do, since no thirteenth is near a half. */
KERNEL(smooth, (const Rows *in, const Rows *out), in, out) {
    size_t size = in->pixel_size, length = row_bytes(in);
    for (int y = 0; y < in->height; y++) {
        uint8_t *restrict target = memcpy(out->rows[y], in->rows[y], length);
        if (y == 0 || y == in->height - 1) continue;
        const uint8_t *above = in->rows[y - 1], *row = in->rows[y], *below = in->rows[y + 1];
        for (size_t i = size; i + size < length; i++) {
            uint16_t sum = above[i - size] + above[i] + above[i + size] +
                           row[i - size] + 5 * row[i] + row[i + size] +
                           below[i - size] + below[i] + below[i + size] + 6;
            target[i] = sum / 13;
        }
        for (size_t i = 7; size == 4 && i + size < length; i += 4) target[i] = 0;
    }
    return DONE;
}
