// Compiles a function twice, so that it uses AVX2 where the processor has it. Both give the same results.
#pragma once

#include <cstdlib>

#if defined(__x86_64__) && defined(__linux__) && defined(__GLIBC__) && !defined(__clang__) && !defined(FMSE_SANITIZE)
#define FMSE_WIDEST __attribute__((target_clones("avx2", "default"), flatten))
#else
#define FMSE_WIDEST
#endif
