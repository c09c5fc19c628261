/* Every pixel kernel, on random sizes and numbers, under sanitizers. From the project's root:

   K=imread_benchmark/speedups/kernels
   cc -O2 -g -ffp-contract=off -fsanitize=address,undefined,float-cast-overflow \
      -fno-sanitize-recover=all -I $K tests/fuzz/kernels.c -lm -o /tmp/fuzz && /tmp/fuzz 20000

   Each row is an allocation of its own, so a step past any of them is seen. The portable path must
   give the same bytes as AVX2. */
#include <stdio.h>

#include "affine.c"
#include "blur.c"
#include "colour.c"
#include "resample.c"
#include "simd.c"
#include "tensors.c"

enum { KERNELS = 13 };
static uint64_t digest;

static int below(int end) { return rand() % end; }
static int side(void) { return below(40) ? 1 + below(below(3) ? 40 : 200) : 0; }

static double number(double low, double high) {
    static const double odd[] = {NAN, INFINITY, -INFINITY, 1e30, -1e30, 1e-30, 3e9, 0, 1, -1, 0.5};
    if (!below(20)) return odd[below(sizeof odd / sizeof *odd)];
    return low + (high - low) * rand() / RAND_MAX;
}

static void *noise(size_t length) {
    uint8_t *bytes = malloc(length);
    for (size_t i = 0, state = rand(); i < length; i++)
        bytes[i] = (state = state * 69069 + 1) >> 20;
    return bytes;
}

static void release(void *bytes, size_t length) {
    for (size_t i = 0; i < length; i++) digest = digest * 31 + ((uint8_t *)bytes)[i];
    free(bytes);
}

static Rows image(int width, int height, int pixel_size) {
    Rows made = {malloc(height * sizeof(uint8_t *)), width, height, pixel_size};
    for (int y = 0; y < height; y++) made.rows[y] = noise(row_bytes(&made));
    return made;
}

static void release_image(Rows made) {
    for (int y = 0; y < made.height; y++) release(made.rows[y], row_bytes(&made));
    free(made.rows);
}

static int try_kernel(int which) {
    int width = side(), height = side(), size = which < 4 && below(2) ? 1 : 4, status = REFUSED;
    size = which == 3 && !below(3) ? 3 : size;
    int is_resized = which == 0 || which == 4 || which == 12;
    Rows in = image(width, height, size), other = image(width, height, size);
    Rows out = image(is_resized ? side() : width, is_resized ? side() : height, size);
    size_t pixels = (size_t)width * height, length = 0;
    void *flat = NULL, *source = NULL;
    double matrix[6];
    for (int i = 0; i < 6; i++) matrix[i] = i % 3 == 2 ? number(-30, 30) : number(-1.5, 1.5);
    float box[4] = {0, 0, width, height};
    for (int i = 0; i < 4; i++) box[i] = below(2) ? box[i] : number(0, i % 2 ? height : width);
    int channels = size == 1 ? 1 : 3 + below(2), flag = below(2), gap = below(9);

    if (which == 0)
        status = resample(&in, &out, channels, 1 + below(5), box[0], box[1], box[2], box[3], flag);
    if (which == 1) status = gaussian_blur(&in, &out, number(0, 6));
    if (which == 2) status = smooth(&in, &out);
    if (which == 3) status = to_planes(&in, flat = noise(length = 4 * pixels * MIN(size, 3)));
    if (which == 4) status = affine(&in, &out, matrix, flag);
    if (which == 5) status = adjust(&in, &out, below(5), flag ? number(0, 2) : number(-300, 300));
    if (which == 6) status = blend(&in, &out, &other, number(-1, 2));
    if (which == 7) status = look_up(&in, &out, source = noise(768));
    if (which == 8) status = pack_rgb(&in, flat = noise(length = 3 * pixels));
    if (which == 9) status = split_rgb(&in, flat = noise(length = 3 * pixels));
    if (which >= 10) flat = noise(length = which == 12 ? 3u * out.width * out.height : 12 * pixels);
    if (which == 10) status = to_floats(source = noise(3 * pixels), flat, 3 * pixels, flag);
    float numbers[] = {1, 2, 3, 4, 5, 6};
    if (which == 11) status = normalize(source = noise(length), flat, pixels, 3, flag, numbers);
    if (which == 12) {
        source = noise(height ? (3 * width + gap) * height - gap : 0);
        status = resample_tensor(source, 3 * width + gap, height, width, flat, out.height,
                                 out.width, flag, 2 + below(2));
    }
    release_image(in), release_image(other), release_image(out);
    release(flat, length), free(source);
    return status;
}

int main(int count, char **arguments) {
    int has_avx2 = use_avx2, rounds = count > 1 ? atoi(arguments[1]) : 1000, done[KERNELS] = {0};
    for (int seed = 0; seed < rounds; seed++) {
        srand(seed), digest = 0, use_avx2 = has_avx2;
        done[seed % KERNELS] += try_kernel(seed % KERNELS) == DONE;
        uint64_t first = digest;
        srand(seed), digest = 0, use_avx2 = 0;
        if (try_kernel(seed % KERNELS) == DONE && digest != first)
            return printf("seed %d: the two paths differ\n", seed), 1;
    }
    for (int which = 0; which < KERNELS; which++)
        printf("kernel %d ran %d times\n", which, done[which]);
}
