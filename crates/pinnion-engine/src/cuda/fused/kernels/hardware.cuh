// The instructions that C++ does not reach.

// A warp's left operand: 16 rows, each STEP long, spread over its threads as PTX's `mma` has it.
constexpr int STEP = PRODUCTS == F16 ? 16 : 8;
struct __align__(16) Fragment {
    word words[4];
};

__device__ __forceinline__ void widen_halves(word pair, float& low, float& high) {
    asm("{.reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
        : "=f"(low), "=f"(high) : "r"(pair));
}

// A warp adds the product of `a` and eight columns to `c`.
__device__ __forceinline__ void multiply_in_warp(float (&c)[4], const Fragment& a, word b0, word b1) {
#define SUMS "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
#define FACTORS "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b0), "r"(b1)
#define REGISTERS " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
#if __CUDA_ARCH__ >= 800
    if (PRODUCTS == F16) asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" REGISTERS : SUMS : FACTORS);
    else asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" REGISTERS : SUMS : FACTORS);
#else
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%6,%7}, {%9}, {%0,%1,%2,%3};"
        : SUMS : FACTORS);
#endif
}

// Keeps the compiler from moving the use of `sums` across the products that run behind its back.
template <int GROUPS>
__device__ __forceinline__ void hold(float (&sums)[GROUPS][4]) {
#pragma unroll
    for (int i = 0; i < 4 * GROUPS; ++i) asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory");
}

// Four warps multiply `left` by a matrix in shared memory, and do other work `meanwhile`. `start_async` and `add_async`
// are generated.
template <bool ADDS, int PITCH, int GROUPS, int STEPS, class Work>
__device__ __forceinline__ void multiply_in_warpgroup(float (&sums)[GROUPS][4], Fragment (&left)[STEPS],
                                                      const word* right, Work meanwhile) {
    // In units of 16 bytes: where it starts, the stride along the sum, and the stride of eight columns.
    const word start = __cvta_generic_to_shared(right) / 16 + (PITCH / 4 << 16);
#pragma unroll
    for (int i = 0; i < 4 * STEPS; ++i) asm volatile("" : "+r"(left[i / 4].words[i % 4])::"memory");
    if (ADDS) hold(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
        const unsigned long long descriptor = 8ull << 32 | (start + step * (PITCH / 2));
        if (ADDS || step > 0) add_async(sums, left[step].words, descriptor);
        else start_async(sums, left[step].words, descriptor);
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
    meanwhile();
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    hold(sums);
}

// Waits until the whole block has stored its part of a right operand.
__device__ __forceinline__ void publish() {
    if constexpr (WARPGROUPS) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
}

// Each sum has one writer, so its order is fixed. A reduction is used only because nothing has to wait for it.
__device__ __forceinline__ void add_to_own(float* sum, float value) {
    asm volatile("red.global.add.f32 [%0], %1;" ::"l"(sum), "f"(value) : "memory");
}

__device__ __forceinline__ void add_to_own(float4* sums, const float (&values)[4]) {
#if __CUDA_ARCH__ >= 900
    asm volatile("red.global.add.v4.f32 [%0], {%1,%2,%3,%4};"
                 ::"l"(sums), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]) : "memory");
#else
    const float4 old = *sums;
    *sums = {old.x + values[0], old.y + values[1], old.z + values[2], old.w + values[3]};
#endif
}

// Lines of shared memory in which each lane of a warp has a word. A fragment takes four: two neighbours, and two more
// that are PITCH words on.
template <int PITCH>
struct Lines {
    word* first;
    word row;

    __device__ __forceinline__ explicit Lines(word* first) : first(first) {
        const int lane = threadIdx.x % 32;
        row = __cvta_generic_to_shared(first + lane / 8 % 2 * PITCH + lane / 16 * 32 + lane % 8 * 4);
        // With one address in a register, the others are constant offsets.
        asm volatile("" : "+r"(row));
    }

    __device__ __forceinline__ void store(int step, const word (&words)[4]) const {
#if __CUDA_ARCH__ >= 900
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1,%2,%3,%4};"
                     ::"r"(row + 8 * step * PITCH), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
#else
#pragma unroll
        for (int i = 0; i < 4; ++i) first[(2 * step + i % 2) * PITCH + i / 2 * 32 + threadIdx.x % 32] = words[i];
        __syncwarp();
#endif
    }

    __device__ __forceinline__ void load(int step, word (&words)[4]) const {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row + 8 * step * PITCH) : "memory");
    }
};

// The activations see these in place of the library's. They are good to about 4e-7, which is not a relative error.
namespace quick {

__device__ __forceinline__ float tanh(float z) {
    float power, share;
    if constexpr (PRODUCTS != FULL) {
        // PTX promises the 5e-4 to which the products round, and an H200 keeps 1e-5.
        asm("tanh.approx.f32 %0, %1;" : "=f"(share) : "f"(z));
        return share;
    }
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(z * 2.885390082f));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(share) : "f"(power + 1));
    return 1 - 2 * share;
}

__device__ __forceinline__ float within_a_turn(float z) {
    constexpr float ROUNDER = 12582912;
    const float turns = fmaf(z, 0.159154943f, ROUNDER) - ROUNDER;
    return fmaf(turns, 1.74845553e-7f, fmaf(turns, -6.28318548f, z));
}

__device__ __forceinline__ float sin(float z) { return __sinf(within_a_turn(z)); }
__device__ __forceinline__ float cos(float z) { return __cosf(within_a_turn(z)); }

}  // namespace quick

