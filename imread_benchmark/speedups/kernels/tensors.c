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
    for (int plane = 0; plane < (interleaved ? 1 : channels); plane++, in += length, out += length) {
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

/* The next pixel overwrites the byte too many that each one writes. */
INLINE void copy_rgb(uint8_t *target, const uint8_t *source, ptrdiff_t step, size_t count) {
    for (size_t x = 0; x < count; x++, target += 3, source += step)
        if (x == 0 || x == count - 1) memcpy(target, source, 3);
        else memcpy(target, source, 4);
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

AVX2 static size_t mirror_avx2(uint8_t *target, const uint8_t *source, size_t count) {
    __m128i order = _mm_setr_epi8(13, 14, 15, 10, 11, 12, 7, 8, 9, 4, 5, 6, 1, 2, 3, 0);
    size_t x = 0;
    for (; x + 6 <= count; x += 5) {
        __m128i pixels = _mm_loadu_si128((void *)(source + 3 * (count - x) - 16));
        _mm_storeu_si128((void *)(target + 3 * x), _mm_shuffle_epi8(pixels, order));
    }
    return x;
}
#else
#define pack_avx2(...) 0
#define mirror_avx2(...) 0
#endif

/* Pillow's RGB, without its fourth byte. */
int pack_rgb(const Rows *in, uint8_t *out) {
    size_t width = in->width;
    for (int y = 0; y < in->height; y++, out += 3 * width) {
        size_t done = use_avx2 ? pack_avx2(out, in->rows[y], width) : 0;
        copy_rgb(out + 3 * done, in->rows[y] + 4 * done, 4, width - done);
    }
    return DONE;
}

/* Three bytes a pixel, from right to left. */
int mirror_rgb(const uint8_t *in, uint8_t *out, size_t width, size_t height) {
    for (size_t y = 0; width && y < height; y++, in += 3 * width, out += 3 * width) {
        size_t done = use_avx2 ? mirror_avx2(out, in, width) : 0;
        copy_rgb(out + 3 * done, in + 3 * (width - done - 1), -3, width - done);
    }
    return DONE;
}
