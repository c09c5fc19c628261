/* An image's pixels, as pillow_memory.py finds them. Its rows may lie anywhere. */
#pragma once
#include <stdint.h>

typedef struct {
    uint8_t **rows;
    int32_t width, height;
    int32_t pixel_size; /* In bytes: 1 for L, and 4 for RGB and RGBA. */
} Rows;
