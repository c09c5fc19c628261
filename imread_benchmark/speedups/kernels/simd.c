#include "simd.h"

int use_avx2;

#ifdef __x86_64__
__attribute__((constructor)) static void detect_avx2(void) {
    __builtin_cpu_init();
    use_avx2 = __builtin_cpu_supports("avx2") != 0;
}
#endif
