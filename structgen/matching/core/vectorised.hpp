// Where the loader can choose, a function with this attribute is also built for wider vectors than every x86
// processor has.
#pragma once

#include <cstdint>  // It defines __GLIBC__.

#if defined(__x86_64__) && defined(__GLIBC__) && defined(__GNUC__) && !defined(__clang__)
#define STRUCTGEN_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
#else
#define STRUCTGEN_VECTORISED
#endif
