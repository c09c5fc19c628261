/* From an image's bytes to a normalised tensor. Tensors and arrays are dense. */
#include "simd.h"

/* A plane for each channel, divided by 255. Three bytes a pixel is an array's RGB. */
KERNEL(to_planes, (const Rows *in, float *out), in, out) {
    size_t width = in->width, plane = width * in->height;
    for (int y = 0; y < in->height; y++, out += width) {
        const uint8_t *restrict source = in->rows[y];
        for (int c = 0; c < MIN(in->pixel_size, 3); c++) {
            float *restrict target = out + c * plane;
            if (in->pixel_size == 4)
                for (size_t x = 0; x < width; x++)
                    target[x] = (int)(((const Pixel *)source)[x] >> 8 * c & 255) / 255.0f;
            else if (in->pixel_size == 3)
                for (size_t x = 0; x < width; x++) target[x] = source[3 * x + c] / 255.0f;
            else
                for (size_t x = 0; x < width; x++) target[x] = source[x] / 255.0f;
        }
    }
    return DONE;
}

/* torchvision's v1 divides, and its v2 multiplies, which rounds otherwise. */
KERNEL(to_floats, (const uint8_t *restrict in, float *restrict out, size_t count, int divides), in,
       out, count, divides) {
    if (divides)
        for (size_t i = 0; i < count; i++) out[i] = in[i] / 255.0f;
    else
        for (size_t i = 0; i < count; i++) out[i] = in[i] * (float)(1.0 / 255);
    return DONE;
}

/* `numbers` has the channels' means, and then their deviations. Only RGB can be interleaved. */
KERNEL(normalize, (const float *restrict in, float *restrict out, size_t pixels, int channels,
                   int interleaved, const float *numbers),
       in, out, pixels, channels, interleaved, numbers) {
    enum { PERIOD = 24 }; /* Whole pixels, and whole vectors. */
    size_t length = interleaved ? pixels * channels : pixels;
    int planes = interleaved ? 1 : channels;
    for (int plane = 0; plane < planes; plane++, in += length, out += length) {
        float mean[PERIOD], deviation[PERIOD];
        for (int i = 0; i < PERIOD; i++) {
            mean[i] = numbers[interleaved ? i % channels : plane];
            deviation[i] = numbers[channels + (interleaved ? i % channels : plane)];
        }
        size_t x = 0;
        for (; x + PERIOD <= length; x += PERIOD)
#pragma GCC unroll 1
            for (int i = 0; i < PERIOD; i++) out[x + i] = (in[x + i] - mean[i]) / deviation[i];
        for (int i = 0; x + i < length; i++) out[x + i] = (in[x + i] - mean[i]) / deviation[i];
    }
    return DONE;
}

#ifdef __x86_64__
/* Returns how many pixels it has done. */
AVX2 static size_t pack_avx2(uint8_t *target, const uint8_t *source, size_t count) {
    __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
    size_t x = 0;
    for (; x + 6 <= count; x += 4) {
        __m128i pixels = _mm_loadu_si128((void *)(source + 4 * x));
        _mm_storeu_si128((void *)(target + 3 * x), _mm_shuffle_epi8(pixels, order));
    }
    return x;
}
#else
#define pack_avx2(...) 0
#endif

/* Pillow's RGB, without its fourth byte. */
int pack_rgb(const Rows *in, uint8_t *out) {
    size_t width = in->width;
    for (int y = 0; y < in->height; y++, out += 3 * width) {
        const uint8_t *source = in->rows[y];
        size_t x = use_avx2 ? pack_avx2(out, source, width) : 0;
        /* Each pixel overwrites the spare byte of the one before. */
        for (; x + 1 < width; x++) memcpy(out + 3 * x, source + 4 * x, 4);
        if (width) memcpy(out + 3 * x, source + 4 * x, 3);
    }
    return DONE;
}

/* Pillow's RGB, as three planes. */
KERNEL(split_rgb, (const Rows *in, uint8_t *restrict out), in, out) {
    size_t width = in->width;
    for (int c = 0; c < 3; c++)
        for (int y = 0; y < in->height; y++, out += width) {
            const Pixel *source = (const Pixel *)in->rows[y];
            for (size_t x = 0; x < width; x++) out[x] = source[x] >> 8 * c;
        }
    return DONE;
}
