/* Resize by convolution, in Pillow's or torch's fixed point: two passes, each rounded to bytes. */
#include <math.h>

#include "simd.h"

enum { LANCZOS = 1, BILINEAR, BICUBIC, BOX, HAMMING }; /* As Image.Resampling numbers them. */
enum { WEIGHT_BITS = 22, LOW_BITS = 11 };
enum { DOWN = 0, ACROSS = 1, AS_TORCH = 2 };

/* Two neighbours' weights. SIMD multiplies 16 bits, so each is `(high << LOW_BITS) + low`. */
typedef struct {
    int16_t low[2], high[2];
} Pair;

/* The input pixels that make one output pixel. */
typedef struct {
    int first, count;
    int32_t *weights;
    Pair *pairs;
} Window;

typedef struct {
    Window *windows; /* One block, with the weights. */
    int start, end;  /* All windows lie between these. */
    int bits;
} Axis;

int pack_rgb(const Rows *in, uint8_t *out), split_rgb(const Rows *in, uint8_t *out); /* tensors.c */

static double sinc(double x) { return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI); }

INLINE double weight_at(int filter, double x) {
    double far = fabs(x);
    switch (filter) {
    case BILINEAR:
        return MAX(1 - far, 0);
    case BICUBIC:
        if (far < 1) return (1.5 * far - 2.5) * far * far + 1;
        return far < 2 ? (((far - 5) * far + 8) * far - 4) * -0.5 : 0;
    case LANCZOS:
        return -3 <= x && x < 3 ? sinc(x) * sinc(x / 3) : 0;
    case HAMMING:
        return far == 0 ? 1 : far < 1 ? sinc(far) * (0.54f + 0.46f * cos(far * M_PI)) : 0;
    default:
        return -0.5 < x && x <= 0.5;
    }
}

/* torch takes as many bits as let the largest weight fit in 16. It fuses multiplies and adds, so a
   weight that is about to round either way is refused. */
static int choose_torch_bits(Axis *axis, const double *exact, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) largest = MAX(largest, exact[i]);
    while (axis->bits > 1 && largest * (1 << axis->bits) + 0.5 >= 1 << 15) axis->bits--;
    int is_near_a_tie = 0;
    for (size_t i = 0; i < count; i++) {
        double scaled = fabs(exact[i]) * (1 << axis->bits);
        is_near_a_tie |= fabs(scaled - (int)scaled - 0.5) < 1e-6;
    }
    return is_near_a_tie ? REFUSED : DONE;
}

/* Windows start at even pixels for AVX2's pass across, which reads pixels in fixed pairs. */
static int plan_axis(Axis *axis, int size, float from, float to, int outputs, int filter, int how) {
    double scale = (double)(to - from) / outputs, stretch = MAX(scale, 1), shrink = 1 / stretch;
    double reach = filter == LANCZOS ? 3 : filter == BICUBIC ? 2 : filter == BOX ? 0.5 : 1;
    reach *= stretch;
    size_t room = 2 * (size_t)ceil(reach) + 4, all = room * outputs;
    axis->windows = calloc(1, outputs * sizeof(Window) + all * (sizeof(double) + 8));
    if (!axis->windows) return REFUSED;
    double *exact = (double *)(axis->windows + outputs);
    int32_t *weights = (int32_t *)(exact + all);
    Pair *pairs = (Pair *)(weights + all);

    axis->start = size, axis->end = 0, axis->bits = WEIGHT_BITS;
    for (int i = 0; i < outputs; i++) {
        double centre = from + (i + 0.5) * scale, sum = 0, *own = exact + i * room;
        int first = MAX((int)(centre - reach + 0.5), 0);
        int end = MIN((int)(centre + reach + 0.5), size);
        if (end <= first) return REFUSED;
        int start = use_avx2 && how & ACROSS ? first & ~1 : first;
        for (int x = first; x < end; x++)
            sum += own[x - start] = weight_at(filter, (x - centre + 0.5) * shrink);
        for (int x = first; sum != 0 && x < end; x++) own[x - start] /= sum;
        axis->windows[i] = (Window){start, end - start, weights + i * room, pairs + i * room / 2};
        axis->start = MIN(axis->start, start), axis->end = MAX(axis->end, end);
    }
    if (how & AS_TORCH && choose_torch_bits(axis, exact, all)) return REFUSED;
    for (size_t i = 0; i < all; i++)
        weights[i] = (int32_t)(exact[i] * (1 << axis->bits) + copysign(0.5, exact[i]));
    for (size_t i = 0; i < all / 2; i++)
        for (int j = 0; j < 2; j++) {
            pairs[i].low[j] = weights[2 * i + j] & ((1 << LOW_BITS) - 1);
            pairs[i].high[j] = weights[2 * i + j] >> LOW_BITS;
        }
    return DONE;
}

/* Three bytes a pixel, as tensors have, become four in the pass across. */
INLINE int widened(int pixel_size) { return pixel_size == 3 ? 4 : pixel_size; }

static void down_portable(const Rows *in, const Rows *out, const Axis *axis, int channels) {
    enum { CHUNK = 256 };
    int bits = axis->bits, has_padding = channels < in->pixel_size;
    for (int y = 0; y < out->height; y++)
        for (size_t x = 0; x < row_bytes(out); x += CHUNK) {
            Window window = axis->windows[y];
            int32_t sums[CHUNK], length = MIN(CHUNK, row_bytes(out) - x);
            uint8_t *target = out->rows[y] + x;
            for (int i = 0; i < length; i++) sums[i] = 1 << (bits - 1);
#pragma GCC unroll 1
            for (int tap = 0; tap < window.count; tap++) {
                const uint8_t *source = in->rows[window.first + tap] + x;
                for (int i = 0; i < length; i++) sums[i] += source[i] * window.weights[tap];
            }
            for (int i = 0; i < length; i++) target[i] = CLAMP(sums[i] >> bits, 0, 255);
            for (int i = 3; has_padding && i < length; i += 4) target[i] = 0;
        }
}

INLINE void across_portable(const Rows *in, const Rows *out, const Axis *axis, int channels,
                            int pixel_size) {
    int bits = axis->bits, width = out->width;
    for (int y = 0; y < out->height; y++) {
        uint8_t *row = in->rows[y], *restrict target = out->rows[y];
        for (int x = 0; x < width; x++, target += widened(pixel_size)) {
            Window window = axis->windows[x];
            const uint8_t *source = row + (size_t)window.first * pixel_size;
            int32_t sums[4] = {0};
            for (int tap = 0; tap < window.count; tap++, source += pixel_size) {
                for (int c = 0; c < channels; c++) sums[c] += source[c] * window.weights[tap];
                __asm__("" : "+r"(source)); /* So few taps are slower when they are vectorised. */
            }
            for (int c = 0; c < widened(pixel_size); c++) {
                int level = (sums[c] + (1 << (bits - 1))) >> bits;
                target[c] = c < channels ? CLAMP(level, 0, 255) : 0;
            }
        }
    }
}

#ifdef __x86_64__
typedef __m256i Vector;
typedef struct {
    Vector low, high;
} Sum;

AVX2 INLINE Sum new_sum(int bits) {
    return (Sum){_mm256_set1_epi32(1 << (bits - 1)), _mm256_setzero_si256()};
}

/* `values` has two neighbours in every 32 bits. */
AVX2 INLINE void add_pair(Sum *sum, Vector values, const Pair *pair) {
    Vector low = _mm256_set1_epi32(*(Pixel *)pair->low);
    Vector high = _mm256_set1_epi32(*(Pixel *)pair->high);
    sum->low = _mm256_add_epi32(sum->low, _mm256_madd_epi16(values, low));
    sum->high = _mm256_add_epi32(sum->high, _mm256_madd_epi16(values, high));
}

/* In each half of the result, four bytes of each sum in turn. */
AVX2 INLINE Vector to_bytes(const Sum sums[4], int count, int bits) {
    Vector whole[4] = {0};
    for (int i = 0; i < count; i++) {
        whole[i] = _mm256_add_epi32(sums[i].low, _mm256_slli_epi32(sums[i].high, LOW_BITS));
        whole[i] = _mm256_srav_epi32(whole[i], _mm256_set1_epi32(bits));
    }
    return _mm256_packus_epi16(_mm256_packs_epi32(whole[0], whole[1]),
                               _mm256_packs_epi32(whole[2], whole[3]));
}

AVX2 static void down_avx2(const Rows *in, const Rows *out, const Axis *axis, int channels) {
    Vector zero = _mm256_setzero_si256();
    Vector kept = _mm256_set1_epi32(channels < in->pixel_size ? 0xffffff : -1);
    size_t length = row_bytes(out);
    int bits = axis->bits;
    for (int y = 0; y < out->height; y++) {
        Window window = axis->windows[y];
        uint8_t **rows = in->rows + window.first, *target = out->rows[y];
        for (size_t next = 0; next < length; next += 32) {
            size_t x = MIN(next, length - 32);
            Sum sums[4] = {new_sum(bits), new_sum(bits), new_sum(bits), new_sum(bits)};
            const Pair *pair = window.pairs;
            for (int tap = 0; tap < window.count; tap += 2, pair++) {
                Vector a = _mm256_loadu_si256((void *)(rows[tap] + x));
                Vector b = _mm256_loadu_si256((void *)(rows[MIN(tap + 1, window.count - 1)] + x));
                Vector left = _mm256_unpacklo_epi8(a, b), right = _mm256_unpackhi_epi8(a, b);
                add_pair(sums + 0, _mm256_unpacklo_epi8(left, zero), pair);
                add_pair(sums + 1, _mm256_unpackhi_epi8(left, zero), pair);
                add_pair(sums + 2, _mm256_unpacklo_epi8(right, zero), pair);
                add_pair(sums + 3, _mm256_unpackhi_epi8(right, zero), pair);
            }
            _mm256_storeu_si256((void *)(target + x), to_bytes(sums, 4, bits) & kept);
        }
    }
}

/* Eight rows of eight pixels become eight columns. */
AVX2 INLINE void transpose(Vector block[8]) {
    Vector twos[8], fours[8];
    for (int i = 0; i < 8; i += 2) {
        twos[i] = _mm256_unpacklo_epi32(block[i], block[i + 1]);
        twos[i + 1] = _mm256_unpackhi_epi32(block[i], block[i + 1]);
    }
    for (int i = 0; i < 4; i++) {
        int from = i / 2 * 4 + i % 2;
        fours[2 * i] = _mm256_unpacklo_epi64(twos[from], twos[from + 2]);
        fours[2 * i + 1] = _mm256_unpackhi_epi64(twos[from], twos[from + 2]);
    }
    for (int i = 0; i < 4; i++) {
        block[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
        block[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
    }
}

#define IN_BOTH_HALVES(...) _mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__)

/* Eight pixels, widened to 32 bits each. */
AVX2 INLINE Vector load_pixels(const uint8_t *source, int pixel_size) {
    if (pixel_size == 4) return _mm256_loadu_si256((void *)source);
    if (pixel_size == 1) return _mm256_cvtepu8_epi32(_mm_loadl_epi64((void *)source));
    Vector order = _mm256_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1, /* */
                                    4, 5, 6, -1, 7, 8, 9, -1, 10, 11, 12, -1, 13, 14, 15, -1);
    return _mm256_shuffle_epi8(_mm256_loadu2_m128i((void *)(source + 8), (void *)source), order);
}

AVX2 INLINE Vector narrow_pixels(Vector pixels, int pixel_size) {
    if (pixel_size == 4) return pixels;
    pixels = _mm256_packus_epi16(_mm256_packus_epi32(pixels, pixels), pixels);
    return _mm256_permutevar8x32_epi32(pixels, _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0));
}

/* Eight columns of eight rows, as a vector for each pair of columns and each channel. */
AVX2 INLINE void spread_block(Vector *strip, uint8_t *const rows[8], size_t x, int channels,
                              int pixel_size) {
    Vector block[8], low_bytes = _mm256_set1_epi16(255);
    Vector paired = IN_BOTH_HALVES(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15);
    for (int i = 0; i < 8; i++)
        block[i] = _mm256_shuffle_epi8(load_pixels(rows[i] + x * pixel_size, pixel_size), paired);
    transpose(block);
    for (int pair = 0; pair < 4; pair++)
        for (int c = 0; c < channels; c++) {
            Vector two = block[2 * pair + c / 2];
            *strip++ = c % 2 ? _mm256_srli_epi16(two, 8) : _mm256_and_si256(two, low_bytes);
        }
}

/* Eight rows at a time are turned on their side, so that one weight serves a whole vector. */
AVX2 INLINE int across_strips(const Rows *in, const Rows *out, const Axis *axis, int channels,
                              int pixel_size) {
    int start = axis->start, end = axis->end, bits = axis->bits, width = out->width;
    Vector *strip = aligned_alloc(32, (size_t)(end - start + 8) / 2 * channels * sizeof(Vector));
    Vector by_pixel = IN_BOTH_HALVES(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    if (!strip) return REFUSED;
    for (int y = 0; y < out->height; y += 8) {
        uint8_t *sources[8], *targets[8], rest[8][32] = {0};
        for (int i = 0; i < 8; i++) {
            sources[i] = in->rows[MIN(y + i, out->height - 1)];
            targets[i] = out->rows[MIN(y + i, out->height - 1)];
        }
        Vector *next = strip;
        int x = start;
        for (; x + 8 <= end; x += 8, next += 4 * channels)
            spread_block(next, sources, x, channels, pixel_size);
        for (int i = 0; i < 8; i++)
            sources[i] = memcpy(rest[i], sources[i] + x * pixel_size, (end - x) * pixel_size);
        spread_block(next, sources, 0, channels, pixel_size);

        for (x = 0; x < width; x += 8) {
            Vector block[8];
            for (int i = 0; i < 8; i++) {
                const Window *window = axis->windows + MIN(x + i, width - 1);
                const Vector *values = strip + (size_t)(window->first - start) / 2 * channels;
                const Pair *pair = window->pairs;
                Sum sums[4] = {new_sum(bits), new_sum(bits), new_sum(bits), new_sum(bits)};
                for (int tap = 0; tap < window->count; tap += 2, pair++)
                    for (int c = 0; c < channels; c++) add_pair(sums + c, *values++, pair);
                block[i] = _mm256_shuffle_epi8(to_bytes(sums, channels, bits), by_pixel);
            }
            transpose(block);
            for (int i = 0; i < 8; i++) {
                int size = widened(pixel_size);
                Vector pixels = narrow_pixels(block[i], size);
                uint8_t *target = targets[i] + (size_t)x * size;
                if (x + 8 > width) memcpy(target, (Vector[]){pixels}, (width - x) * size);
                else if (size == 4) _mm256_storeu_si256((void *)target, pixels);
                else _mm_storel_epi64((void *)target, _mm256_castsi256_si128(pixels));
            }
        }
    }
    free(strip);
    return DONE;
}

AVX2 static int across_avx2(const Rows *in, const Rows *out, const Axis *axis, int channels) {
    if (channels == 1) return across_strips(in, out, axis, 1, 1);
    if (in->pixel_size == 3) return across_strips(in, out, axis, 3, 3);
    return channels == 3 ? across_strips(in, out, axis, 3, 4) : across_strips(in, out, axis, 4, 4);
}
#endif

static int down(const Rows *in, const Rows *out, const Axis *axis, int channels) {
#ifdef __x86_64__
    if (use_avx2 && row_bytes(out) >= 32) return down_avx2(in, out, axis, channels), DONE;
#endif
    return down_portable(in, out, axis, channels), DONE;
}

static int across(const Rows *in, const Rows *out, const Axis *axis, int channels) {
#ifdef __x86_64__
    if (use_avx2) return across_avx2(in, out, axis, channels);
#endif
    if (channels == 1) across_portable(in, out, axis, 1, 1);
    else if (in->pixel_size == 3) across_portable(in, out, axis, 3, 3);
    else if (channels == 3) across_portable(in, out, axis, 3, 4);
    else across_portable(in, out, axis, 4, 4);
    return DONE;
}

static int both_passes(const Rows *in, const Rows *out, const Axis *x, Axis *y, int channels,
                       int down_first) {
    Rows between = down_first ? new_rows(in->width, out->height, in->pixel_size)
                              : new_rows(out->width, y->end - y->start, out->pixel_size);
    int status = REFUSED;
    if (between.rows && down_first) {
        status = down(in, &between, y, channels) || across(&between, out, x, channels);
    } else if (between.rows) {
        Rows needed = {in->rows + y->start, in->width, between.height, in->pixel_size};
        for (int i = 0; i < out->height; i++) y->windows[i].first -= y->start;
        status = across(&needed, &between, x, channels) || down(&between, out, y, channels);
    }
    free(between.rows);
    return status;
}

int resample(const Rows *in, const Rows *out, int channels, int filter, float left, float top,
             float right, float bottom, int down_first) {
    if (!(0 <= left && left < right && right <= in->width)) return REFUSED;
    if (!(0 <= top && top < bottom && bottom <= in->height)) return REFUSED;
    if (MAX(in->width, in->height) > 1 << 16 || MIN(out->width, out->height) < 1) return REFUSED;
    /* Pillow makes that a crop. */
    if (right - left == out->width && bottom - top == out->height && left == (int)left &&
        top == (int)top)
        return REFUSED;
    int goes_across = out->width != in->width || left != 0 || right != out->width;
    int goes_down = out->height != in->height || top != 0 || bottom != out->height;
    Axis x = {0}, y = {0};
    int status =
        (goes_across && plan_axis(&x, in->width, left, right, out->width, filter, ACROSS)) ||
        (goes_down && plan_axis(&y, in->height, top, bottom, out->height, filter, DOWN));
    if (status == DONE && goes_across && goes_down)
        status = both_passes(in, out, &x, &y, channels, down_first);
    else if (status == DONE)
        status = goes_across ? across(in, out, &x, channels) : down(in, out, &y, channels);
    free(x.windows), free(y.windows);
    return status;
}

/* From RGB of three bytes a pixel, to the same or to planes, with no gaps. */
int resample_tensor(uint8_t *source, size_t stride, int height, int width, uint8_t *target,
                    int new_height, int new_width, int is_planar, int filter) {
    if (MIN(height, width) < 1 || MIN(new_height, new_width) < 1) return REFUSED;
    Rows in = {malloc(height * sizeof(uint8_t *)), width, height, 3};
    Rows out = new_rows(new_width, new_height, 4);
    for (int row = 0; in.rows && row < height; row++) in.rows[row] = source + row * stride;
    Axis x = {0}, y = {0};
    int status = !in.rows || !out.rows ||
                 plan_axis(&x, width, 0, width, new_width, filter, AS_TORCH | ACROSS) ||
                 plan_axis(&y, height, 0, height, new_height, filter, AS_TORCH | DOWN) ||
                 both_passes(&in, &out, &x, &y, 3, 0) ||
                 (is_planar ? split_rgb : pack_rgb)(&out, target);
    free(x.windows), free(y.windows), free(in.rows), free(out.rows);
    return status;
}
