/* Decode a part of a JPEG with the libjpeg-turbo that Pillow has loaded, into a Pillow image.
 *
 * No header of that library need be installed. Only the start of its structs is declared here,
 * which is the same in every version of its ABI. */
#include <setjmp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "rows.h"

typedef struct Decoder Decoder;

typedef struct {
    void (*error_exit)(Decoder *);
    void (*emit_message)(Decoder *, int level);
    void *other_methods[3];
    int code, parameters[20];
    void *rest[16];
} Errors;

struct Decoder {
    Errors *errors;
    void *memory, *progress;
    jmp_buf *escape; /* client_data */
    int is_decompressor, state;
    void *source;
    unsigned width, height;
    int components, color_space, out_color_space;
    unsigned scale_numerator, scale_denominator;
    double gamma;
    int options[12];
    unsigned out_width, out_height;
    void *rest[256];
};

typedef struct { /* As `calls/region.py` fills it. */
    Errors *(*std_error)(Errors *);
    void (*create)(Decoder *, int version, size_t size);
    void (*destroy)(Decoder *);
    void (*mem_src)(Decoder *, const uint8_t *, unsigned long);
    int (*read_header)(Decoder *, int);
    int (*has_multiple_scans)(Decoder *);
    int (*start)(Decoder *);
    void (*crop)(Decoder *, unsigned *left, unsigned *width);
    unsigned (*skip)(Decoder *, unsigned);
    unsigned (*read)(Decoder *, uint8_t **, unsigned);
    int version, size;
} Libjpeg;

typedef struct {
    const uint8_t *data;
    size_t length;
    int32_t shrink, pixel_size, width, height; /* The size is that of the shrunk image. */
} Jpeg;

enum { GREY = 1, RGBX = 7, ROWS_AT_ONCE = 16 };
enum { MARGIN = 8 }; /* Chroma is upsampled from the pixels just beyond a region. */

static void escape(Decoder *decoder) { longjmp(*decoder->escape, 1); }

static void escape_if_warning(Decoder *decoder, int level) {
    if (level < 0) escape(decoder);
}

static void prepare(const Libjpeg *library, Decoder *decoder, Errors *errors, jmp_buf *jump) {
    memset(decoder, 0, sizeof *decoder);
    decoder->errors = library->std_error(errors);
    errors->error_exit = escape;
    errors->emit_message = escape_if_warning;
    decoder->escape = jump;
}

/* Given a wrong version or size, the library's error names the right one. */
static int refusal(const Libjpeg *library, Decoder *decoder, Errors *errors) {
    jmp_buf jump;
    prepare(library, decoder, errors, &jump);
    if (setjmp(jump)) return errors->parameters[0];
    library->create(decoder, library->version, (size_t)library->size);
    library->destroy(decoder);
    return 0;
}

int jpeg_learn_abi(Libjpeg *library) {
    Decoder decoder;
    Errors errors;
    library->version = library->size = 0;
    library->version = refusal(library, &decoder, &errors);
    if (library->version < 62 || library->version > 80) return 0;
    library->size = refusal(library, &decoder, &errors);
    if (library->size <= 0 || (size_t)library->size > sizeof decoder) return 0;
    return !refusal(library, &decoder, &errors);
}

/* Whether it is an 8-bit Huffman JPEG whose first scan runs straight to the end marker. Damage
 * within such a scan only makes libjpeg warn, which Pillow ignores. */
static int has_sound_markers(const uint8_t *at, const uint8_t *end) {
    int marker = 0, is_baseline = 0;
    if (end - at < 2 || at[0] != 0xFF || at[1] != 0xD8) return 0;
    for (at += 2; marker != 0xDA;) {
        if (end - at < 5 || at[0] != 0xFF || at[1] < 0xC0 || at[1] == 0xFF) return 0;
        marker = at[1];
        ptrdiff_t length = at[2] << 8 | at[3];
        if ((marker >= 0xD0 && marker <= 0xD9) || length < 2 || length > end - at - 2) return 0;
        if (marker == 0xC0 || marker == 0xC1) is_baseline = at[4] == 8;
        at += 2 + length;
    }
    while (is_baseline && (at = memchr(at, 0xFF, (size_t)(end - at))) && end - at >= 2) {
        if (at[1] && (at[1] & 0xF8) != 0xD0) return at[1] == 0xD9;
        at += 2;
    }
    return 0;
}

static int start(const Libjpeg *library, Decoder *decoder, const Jpeg *jpeg) {
    library->create(decoder, library->version, (size_t)library->size);
    library->mem_src(decoder, jpeg->data, jpeg->length);
    if (library->read_header(decoder, 1) != 1 || library->has_multiple_scans(decoder)) return 0;
    decoder->out_color_space = jpeg->pixel_size == 1 ? GREY : RGBX;
    decoder->scale_numerator = 1;
    decoder->scale_denominator = (unsigned)jpeg->shrink;
    return library->start(decoder) && decoder->out_width == (unsigned)jpeg->width &&
           decoder->out_height == (unsigned)jpeg->height;
}

static int read_region(const Libjpeg *library, Decoder *decoder, const Rows *out, int left, int top,
                       uint8_t *scratch) {
    unsigned whole = decoder->out_width, right = (unsigned)(left + out->width + MARGIN);
    unsigned first = left > MARGIN ? (unsigned)left - MARGIN : 0;
    unsigned width = (right < whole ? right : whole) - first;
    if (width < whole) library->crop(decoder, &first, &width);
    if (first > (unsigned)left || first + width < (unsigned)(left + out->width) || width > whole)
        return 0;
    if (top && library->skip(decoder, (unsigned)top) != (unsigned)top) return 0;
    size_t pixel = (size_t)out->pixel_size;
    uint8_t *lines[ROWS_AT_ONCE];
    for (int line = 0; line < ROWS_AT_ONCE; line++) lines[line] = scratch + line * pixel * width;
    int is_direct = width == (unsigned)out->width;
    for (int y = 0, count; y < out->height; y += count) {
        count = out->height - y < ROWS_AT_ONCE ? out->height - y : ROWS_AT_ONCE;
        count = (int)library->read(decoder, is_direct ? out->rows + y : lines, (unsigned)count);
        if (!count) return 0;
        for (int line = 0; line < count && !is_direct; line++)
            memcpy(out->rows[y + line], lines[line] + (left - first) * pixel, out->width * pixel);
    }
    return 1;
}

/* Fills `out` from that corner on. Without an `out`, it says whether Pillow is sure to accept the
 * file. It returns 0 at any error or warning. */
int jpeg_decode(const Libjpeg *library, const Jpeg *jpeg, const Rows *out, int left, int top) {
    if (jpeg->width <= 0 || jpeg->width > 65535 || jpeg->height <= 0) return 0;
    if (jpeg->pixel_size != 1 && jpeg->pixel_size != 4) return 0;
    if (!out && !has_sound_markers(jpeg->data, jpeg->data + jpeg->length)) return 0;
    if (out && (out->pixel_size != jpeg->pixel_size || out->width <= 0 || out->height <= 0 ||
                left < 0 || out->width > jpeg->width - left || top < 0 ||
                out->height > jpeg->height - top))
        return 0;
    Decoder decoder;
    Errors errors;
    jmp_buf jump;
    uint8_t *volatile scratch = malloc((size_t)ROWS_AT_ONCE * jpeg->width * jpeg->pixel_size);
    volatile int is_done = 0;
    prepare(library, &decoder, &errors, &jump);
    if (!setjmp(jump))
        is_done = scratch && start(library, &decoder, jpeg) &&
                  (!out || read_region(library, &decoder, out, left, top, scratch));
    library->destroy(&decoder);
    free(scratch);
    return is_done;
}
