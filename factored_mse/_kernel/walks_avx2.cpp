// Built with AVX2, and called only where the processor has it.
#define FMSE_AVX2
#include "walks.cpp"
