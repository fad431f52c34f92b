// Marks functions that both the host and a CUDA device compile.
#pragma once

#ifdef __CUDACC__
#define POOLKIT_HD __host__ __device__
#else
#define POOLKIT_HD
#endif
