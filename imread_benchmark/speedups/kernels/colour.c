/* Colour jitter, in Pillow's arithmetic. Input and output have one size. */
#include "simd.h"

enum { BRIGHTNESS, CONTRAST, SATURATION, GREY, HUE }; /* As in calls/colour.py. */
enum { LARGEST = 1000000 }; /* 255 times as much fits an int. */

INLINE int channel(uint32_t pixel, int index) { return pixel >> 8 * index & 255; }

INLINE uint32_t luma(uint32_t pixel) {
    return (channel(pixel, 0) * 19595 + channel(pixel, 1) * 38470 + channel(pixel, 2) * 7471 +
            0x8000) >> 16;
}

INLINE uint32_t mix(uint32_t from, uint32_t to, float share) {
    uint32_t mixed = 0;
    for (int c = 0; c < 4; c++) {
        int value = channel(from, c) + share * (channel(to, c) - channel(from, c));
        mixed |= (uint32_t)CLAMP(value, 0, 255) << 8 * c;
    }
    return mixed;
}

INLINE uint32_t grey(uint32_t level) { return level * 0x010101 | 0xff000000; }

/* To HSV as bytes, and back. It rounds as Pillow does, for which the tests try every colour. */
INLINE uint32_t turn_hue(uint32_t pixel, int turn) {
    int red = channel(pixel, 0), green = channel(pixel, 1), blue = channel(pixel, 2);
    int value = MAX(red, MAX(green, blue)), range = value - MIN(red, MIN(green, blue));
    int is_red = red == value, is_green = green == value;
    float divisor = MAX(range, 1);
    float ahead = (value - (is_red ? blue : is_green ? red : green)) / divisor;
    float behind = (value - (is_red ? green : is_green ? blue : red)) / divisor;
    float sixths = (double)(is_red ? 0 : is_green ? 2 : 4) + ahead - behind;
    double turns = sixths / 6.0 + 1;
    int hue = ((int)((float)(turns - (int)turns) * 255.0) + turn) & 255;
    int saturation = range / (float)MAX(value, 1) * 255.0;

    int sector = hue * 6 / 255, within = hue * 6 - sector * 255;
    float share = saturation / 255.0f, along = within / 255.0f;
    uint32_t most = value, least = (value * (255 - saturation) + 127) / 255;
    uint32_t falling = (int)(value * (1.0 - share * along) + 0.5);
    uint32_t rising = (int)(value * (1.0 - share * (1.0 - along)) + 0.5);
    /* Every third of the circle has the same colours as the last, one channel further on. */
    uint32_t colour = (sector & 1 ? falling | most << 8 : most | rising << 8) | least << 16;
    int shift = sector >> 1 << 3;
    return (colour << shift | colour >> (24 - shift)) & 0xffffff;
}

INLINE uint32_t mean_luma(const Rows *in) {
    uint64_t sum = 0;
    for (int y = 0; y < in->height; y++)
        for (int x = 0; x < in->width; x++) sum += luma(((const Pixel *)in->rows[y])[x]);
    return sum / MAX((double)in->width * in->height, 1) + 0.5;
}

/* torchvision's adjustments of an RGB image. For HUE, `amount` is in steps of a byte. */
KERNEL(adjust, (const Rows *in, const Rows *out, int kind, float amount), in, out, kind, amount) {
    if (!(-LARGEST < amount && amount < LARGEST)) return REFUSED;
    uint32_t flat = kind == CONTRAST ? grey(mean_luma(in)) : 0;
    for (int y = 0, width = in->width; y < in->height; y++) {
        const Pixel *from = (const Pixel *)in->rows[y];
        Pixel *to = (Pixel *)out->rows[y];
        if (kind == HUE)
            for (int x = 0; x < width; x++) to[x] = turn_hue(from[x], (int)amount);
        else if (kind == GREY)
            for (int x = 0; x < width; x++) to[x] = grey(luma(from[x]));
        else if (kind == SATURATION)
            for (int x = 0; x < width; x++) to[x] = mix(grey(luma(from[x])), from[x], amount);
        else
            for (int x = 0; x < width; x++) to[x] = mix(flat, from[x], amount);
    }
    return DONE;
}

/* Four bytes a pixel. */
AVX2_KERNEL(blend, (const Rows *in, const Rows *out, const Rows *other, float share), in, out,
            other, share) {
    if (!(-LARGEST < share && share < LARGEST)) return REFUSED;
    for (int y = 0, width = in->width; y < in->height; y++) {
        const Pixel *first = (const Pixel *)in->rows[y], *second = (const Pixel *)other->rows[y];
        Pixel *to = (Pixel *)out->rows[y];
        for (int x = 0; x < width; x++) to[x] = mix(first[x], second[x], share);
    }
    return DONE;
}

/* RGB, through a table of 256 bytes for each channel. */
int look_up(const Rows *in, const Rows *out, const uint8_t *tables) {
    for (int y = 0, width = in->width; y < in->height; y++) {
        const uint8_t *source = in->rows[y];
        Pixel *target = (Pixel *)out->rows[y];
        for (int x = 0; x < width; x++, source += 4)
            target[x] = tables[source[0]] | tables[256 + source[1]] << 8 |
                        tables[512 + source[2]] << 16;
    }
    return DONE;
}
