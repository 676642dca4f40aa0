// The multiply-adds that one multiprocessor does in a cycle: in `double`, and then in bytes.

constexpr int CHAINS = 8, LENGTH = 16;

// `step(chain)` does `count` in each warp. The fastest of a few tries counts, since another program may interrupt one.
template <class Step>
__device__ __forceinline__ double rate(int count, Step step) {
    long long least = 1ll << 62;
#pragma unroll 1
    for (int attempt = 0; attempt < 3; ++attempt) {
        __syncthreads();
        const long long start = clock64();
#pragma unroll 1
        for (int i = 0; i < LENGTH; ++i) {
#pragma unroll
            for (int chain = 0; chain < CHAINS; ++chain) step(chain);
        }
        __syncthreads();
        least = min(least, clock64() - start);
    }
    return double(count) * CHAINS * LENGTH * (blockDim.x / 32) / least;
}

// `rates` starts as zeros, which the compiler cannot know.
extern "C" __global__ void measure(double* rates) {
    const double x[4] = {rates[0], rates[1], rates[0], rates[1]};
    const unsigned word = __double2hiint(x[0]);
    double sums[CHAINS][4];
    int orders[CHAINS][4];
#pragma unroll
    for (int i = 0; i < 4 * CHAINS; ++i) sums[i / 4][i % 4] = orders[i / 4][i % 4] = word * i;
#if __CUDA_ARCH__ >= 800
    double native = rate(16 * 8 * 8, [&](int chain) { multiply_fragments(sums[chain], x, x); });
    const double bytes = rate(16 * 8 * 32, [&](int chain) { multiply_bytes(orders[chain], {word, word, word, word}, word, word); });
#else
    double native = rate(32, [&](int chain) { sums[chain][0] += sums[chain][0] * x[0]; });
    const double bytes = 0;
#endif
#pragma unroll
    for (int i = 0; i < 4 * CHAINS; ++i) native += sums[i / 4][i % 4] + orders[i / 4][i % 4];
    if (threadIdx.x == 0) rates[0] = native, rates[1] = bytes;
}
