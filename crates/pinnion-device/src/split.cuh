// Products in `double` on tensor cores for bytes, by Ozaki's scheme (Ootomo, Ozaki and Yokota, 2024).
//
// Each 64 entries of a row become integers of 55 bits under the largest of their exponents, and each integer seven
// signed digits to the base 256. Products of digits are summed exactly. The 21 of 49 that lie below the last bit are
// left out, so each term of a sum is off by about 2⁻⁵³ of the product of its rows' largest entries.

// A warp adds a 16×32 by 32×8 product of signed bytes to `c`.
__device__ __forceinline__ void multiply_bytes(int (&c)[4], uint4 a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#endif
}

// A warp loads four fragments of eight rows, of which each lane names one.
__device__ __forceinline__ uint4 load_fragments(const uint4& row) {
    uint4 words = {};
#if __CUDA_ARCH__ >= 800
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
        : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
        : "r"(unsigned(__cvta_generic_to_shared(&row))) : "memory");
#endif
    return words;
}

// The shared memory in which a block of 256 threads multiplies two factors of 64 rows.
struct __align__(16) Split {
    static constexpr int SIDE = 64, DEPTH = 64, DIGITS = 7;

    // The row that this thread splits: of A in the first half of the block, and of B in the second.
    __device__ static __forceinline__ bool is_right() { return threadIdx.x >= 2 * SIDE; }
    __device__ static __forceinline__ int own_row() { return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 16; }

    // Adds A Bᵀ, of which each warp holds 16 × 32 as `multiply_fragments` does, unless that part `is_idle`. This thread's
    // row has its `entries` a `step` apart, times any `weights`. Null entries are zeros. The whole block calls this.
    __device__ __forceinline__ void add(double (&sums)[4][4], const double* entries, long long step, int depth,
                                        const double* weights = nullptr, bool is_idle = false) {
        const int row = is_right() * SIDE + own_row(), half = threadIdx.x / 16 % 2;
        double own[DEPTH / 2];
        const auto fetch = [&](int start) {
            const int first = start + 16 * half, count = entries ? depth - first : 0;
            const double* next = entries + first * step;
#pragma unroll
            for (int i = 0; i < DEPTH / 2; next += ++i == 16 ? 17 * step : step) own[i] = i + i / 16 * 16 < count ? __ldcg(next) : 0.0;
            if (!weights) return;
#pragma unroll
            for (int i = 0; i < DEPTH / 2; ++i) {
                if (i + i / 16 * 16 < count) own[i] *= weights[first + i + i / 16 * 16];
            }
        };
#pragma unroll 1
        for (int start = -DEPTH; start < depth; start += DEPTH) {
            __syncthreads();
            if (start >= 0) store(own, row, half);
            __syncthreads();
            if (start + DEPTH < depth) fetch(start + DEPTH);
            if (start >= 0 && !is_idle) multiply(sums);
        }
    }

  private:
    // The most significant digit first. A row has four groups of 16 entries, of which its two threads take turns.
    uint4 digits[DIGITS][2 * SIDE][4];
    int exponents[2 * SIDE];

    static constexpr int NOT_FINITE = 2047;

    // Groups are permuted, so that eight rows in turn reach all banks.
    __device__ __forceinline__ uint4& group(int digit, int row, int index) { return digits[digit][row][index ^ row / 2 % 4]; }

    __device__ static __forceinline__ int exponent_of(double value) { return __double2hiint(value) >> 20 & 0x7ff; }

    // The top seven bytes are the digits. Adding 128 to each lower byte rounds the last, and lets the others be signed.
    __device__ static __forceinline__ unsigned long long fixed_point(double value, int exponent) {
        constexpr unsigned long long HALVES = 0x0080808080808080;
        const long long bits = __double_as_longlong(value);
        const unsigned long long size = (bits << 11 | 1ull << 63) >> min(exponent - exponent_of(value) + 2, 63);
        return (bits < 0 ? HALVES - size : HALVES + size) ^ HALVES;
    }

    // Transposes four words of four bytes.
    __device__ static __forceinline__ void transpose(unsigned (&words)[4]) {
        const unsigned low[2] = {__byte_perm(words[0], words[1], 0x5140), __byte_perm(words[2], words[3], 0x5140)};
        const unsigned high[2] = {__byte_perm(words[0], words[1], 0x7362), __byte_perm(words[2], words[3], 0x7362)};
        words[0] = __byte_perm(low[0], low[1], 0x5410), words[1] = __byte_perm(low[0], low[1], 0x7632);
        words[2] = __byte_perm(high[0], high[1], 0x5410), words[3] = __byte_perm(high[0], high[1], 0x7632);
    }

    __device__ __forceinline__ void store(const double (&own)[DEPTH / 2], int row, int half) {
        // Under so small an exponent, zeros have no digits.
        int exponent = 64;
#pragma unroll
        for (double value : own) exponent = max(exponent, exponent_of(value));
        exponent = max(exponent, __shfl_xor_sync(~0u, exponent, 16));
        if (half == 0) exponents[row] = exponent == NOT_FINITE ? 2 * NOT_FINITE : exponent;
#pragma unroll
        for (int index = 0; index < 2; ++index) {
            unsigned words[4][2][4];
#pragma unroll
            for (int i = 0; i < 16; ++i) {
                const unsigned long long fixed = fixed_point(own[16 * index + i], exponent);
                words[i / 4][0][i % 4] = fixed, words[i / 4][1][i % 4] = fixed >> 32;
            }
#pragma unroll
            for (int i = 0; i < 8; ++i) transpose(words[i / 2][i % 2]);
#pragma unroll
            for (int digit = 0; digit < DIGITS; ++digit) {
                const auto word = [&](int w) { return words[w][(7 - digit) / 4][(7 - digit) % 4]; };
                group(digit, row, 2 * index + half) = {word(0), word(1), word(2), word(3)};
            }
        }
    }

    // Σ orders[d] · 256⁶⁻ᵈ / 16 is below 2⁶³. Its unit is 2⁻⁵⁴ of the two rows' powers of two.
    __device__ static __forceinline__ void add_orders(double& sum, const int (&orders)[DIGITS][4], int i, int exponents) {
        const auto pair = [&](int d) { return (long long)(orders[d][i] * 256 + orders[d + 1][i]); };
        const long long total = pair(0) * (1ll << 36) + pair(2) * (1 << 20) + pair(4) * 16 + ((orders[6][i] + 8) >> 4);
        const int exponent = min(max(exponents - 1023 - 54, 0), NOT_FINITE);
        sum = fma(double(total), __hiloint2double(exponent << 20, 0), sum);
    }

    __device__ __forceinline__ void multiply(double (&sums)[4][4]) {
        const int lane = threadIdx.x % 32, top = threadIdx.x / 32 % 4 * 16, side = SIDE + threadIdx.x / 128 * 32;
        uint4 a[DIGITS][2];
#pragma unroll
        for (int i = 0; i < 2 * DIGITS; ++i) a[i / 2][i % 2] = load_fragments(group(i / 2, top + lane % 16, i % 2 * 2 + lane / 16));
#pragma unroll
        for (int n = 0; n < 4; ++n) {
            int orders[DIGITS][4] = {};
#pragma unroll
            for (int t = 0; t < DIGITS; ++t) {
                const uint4 b = load_fragments(group(t, side + 8 * n + lane % 8, lane / 8));
#pragma unroll
                for (int s = 0; s + t < DIGITS; ++s) multiply_bytes(orders[s + t], a[s][0], b.x, b.y);
#pragma unroll
                for (int s = 0; s + t < DIGITS; ++s) multiply_bytes(orders[s + t], a[s][1], b.z, b.w);
            }
#pragma unroll
            for (int i = 0; i < 4; ++i) {
                const int row = top + lane / 4 + i / 2 * 8, column = side + 8 * n + lane % 4 * 2 + i % 2;
                add_orders(sums[n][i], orders, i, exponents[row] + exponents[column]);
            }
        }
    }
};
static_assert(sizeof(Split) == SPLIT_BYTES, "the host asks for enough shared memory");
