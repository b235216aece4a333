// Everything in this folder is compiled for the host and, by nvcc, for the GPU.
#ifndef FERRY_RUNTIME_KERNELS_PORTABILITY_H_
#define FERRY_RUNTIME_KERNELS_PORTABILITY_H_

#ifdef __CUDACC__
#define FERRY_HD __host__ __device__
#define FERRY_NOINLINE __noinline__
#else
#define FERRY_HD
#define FERRY_NOINLINE [[gnu::noinline]]
#endif

#endif  // FERRY_RUNTIME_KERNELS_PORTABILITY_H_
