// A square tile of `a·bᵀ` in a block's registers, on tensor cores where they do `double`. Matrices are stored by
// columns.

// How many columns are copied to shared memory at a time.
constexpr int DEPTH = __CUDA_ARCH__ >= 800 ? 16 : 8;
constexpr bool TENSOR_CORES = __CUDA_ARCH__ >= 800 && sizeof(real) == 8;

// Copies 16 bytes past the first-level cache, which may not have seen what other blocks wrote.
__device__ __forceinline__ void start_copy(real* shared, const real* global) {
#if __CUDA_ARCH__ >= 800
    const unsigned address = __cvta_generic_to_shared(shared);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
#else
    *reinterpret_cast<int4*>(shared) = __ldcg(reinterpret_cast<const int4*>(global));
#endif
}

// `Real` is a parameter only so that the branch for the other precision need not compile.
template <int SIZE, int THREADS, int STAGES, class Real = real>
struct Product {
    // The padding between columns in shared memory spreads a fragment over all banks.
    static constexpr int PITCH = SIZE + 4;
    // Warps form a grid this high, and each holds so many fragments of 16 rows and 8 columns.
    static constexpr int HIGH = SPLITS ? 4 : 2, DOWN = SIZE / HIGH / 16, ACROSS = SIZE / (THREADS / 32 / HIGH) / 8;

    Real sums[DOWN][ACROSS][4] = {};
    const int top = threadIdx.x / 32 % HIGH * DOWN * 16, left = threadIdx.x / 32 / HIGH * ACROSS * 8;
    const int quad = threadIdx.x % 32 / 4, member = threadIdx.x % 4;

    // Calls `visit(row, column, sum)` for this thread's entries in the columns from `first` to `end`, multiples of 8.
    template <class Visit>
    __device__ __forceinline__ void each(int first, int end, Visit visit) {
#pragma unroll
        for (int across = 0; across < ACROSS; ++across) {
            const int column = left + across * 8;
            if (column < first || column >= end) continue;
#pragma unroll
            for (int i = 0; i < DOWN * 4; ++i) {
                // Without tensor cores the rows are ours to assign, and four neighbours load at once.
                const int row = TENSOR_CORES ? i / 2 * 8 + quad : i / 8 * 32 + quad * 4 + i / 2 % 4;
                visit(top + row, column + 2 * member + i % 2, sums[i / 4][across][i % 4]);
            }
        }
    }

    // Adds the product of eight columns of each factor, in shared memory.
    __device__ __forceinline__ void add_eight(const Real* a, const Real* b) {
        if constexpr (TENSOR_CORES && sizeof(Real) == 8) {
            a += member * PITCH + top + quad, b += member * PITCH + left + quad;
            Real b_fragments[ACROSS][2];
#pragma unroll
            for (int i = 0; i < ACROSS * 2; ++i) b_fragments[i / 2][i % 2] = b[i % 2 * 4 * PITCH + i / 2 * 8];
#pragma unroll
            for (int down = 0; down < DOWN; ++down, a += 16) {
                const Real a_fragment[4] = {a[0], a[8], a[4 * PITCH], a[4 * PITCH + 8]};
#pragma unroll
                for (int across = 0; across < ACROSS; ++across) {
                    multiply_fragments(sums[down][across], a_fragment, b_fragments[across]);
                }
            }
        } else {
            a = static_cast<const Real*>(__builtin_assume_aligned(a, 16));
            b = static_cast<const Real*>(__builtin_assume_aligned(b, 16));
#pragma unroll
            for (int k = 0; k < 8; ++k, a += PITCH, b += PITCH) {
                each(0, 1 << 30, [&](int row, int column, Real& sum) { sum += a[row] * b[column]; });
            }
        }
    }

    // Starts copying `DEPTH` columns of a tile to shared memory.
    __device__ static __forceinline__ void start_copies(Real* shared, const Real* global, long long stride) {
        constexpr int EACH = 16 / sizeof(Real), AT_ONCE = THREADS * EACH / SIZE;
        const int row = threadIdx.x * EACH % SIZE, column = threadIdx.x * EACH / SIZE;
        shared += column * PITCH + row, global += column * stride + row;
#pragma unroll
        for (int on = 0; on < DEPTH; on += AT_ONCE) start_copy(shared + on * PITCH, global + on * stride);
    }

    // Adds the product of a multiple of `DEPTH` columns of each factor, through `shared`.
    __device__ __forceinline__ void add(const Real* a, const Real* b, long long stride, int columns, Real* shared) {
        if constexpr (SPLITS && sizeof(Real) == 8) {
            reinterpret_cast<Split*>(shared)->add(sums[0], (Split::is_right() ? b : a) + Split::own_row(), stride, columns);
        } else {
            add_natively(a, b, stride, columns, shared);
        }
        __syncthreads();
    }

    // This takes `STAGES * 2 * DEPTH` columns of `shared`.
    __device__ __forceinline__ void add_natively(const Real* a, const Real* b, long long stride, int columns, Real* shared) {
        constexpr int HALF = DEPTH * PITCH;
        const auto fetch = [&](int column, int stage) {
            if (column < columns) {
                start_copies(shared + stage * 2 * HALF, a + column * stride, stride);
                start_copies(shared + stage * 2 * HALF + HALF, b + column * stride, stride);
            }
            end_copy_group();
        };
#pragma unroll 1
        for (int stage = 0; stage < STAGES - 1; ++stage) fetch(stage * DEPTH, stage);
#pragma unroll 1
        for (int column = 0, stage = 0, spare = STAGES - 1; column < columns; column += DEPTH) {
            await_copies<STAGES - 2>();
            const Real* ready = shared + stage * 2 * HALF;
#pragma unroll
            for (int k = 0; k < DEPTH; k += 8) {
                add_eight(ready + k * PITCH, ready + HALF + k * PITCH);
                if (k == 0) fetch(column + (STAGES - 1) * DEPTH, spare);
            }
            spare = stage, stage = stage + 1 == STAGES ? 0 : stage + 1;
        }
    }
};

// The lower tiles of `JᵀJ`, where `jacobian` holds a row of `J` in each column. The rows are shared among slices, each
// with a matrix of its own, so that a small matrix still fills the GPU.
extern "C" __global__ void __launch_bounds__(GRAM_THREADS, sizeof(real) == 8 ? 1 : 2)
gram(const real* jacobian, int rows, int rows_per_slice, int stride, int adds, real* normal) {
    extern __shared__ __align__(16) real shared[];
    const int side = stride / GRAM_TILE, tiles = side * (side + 1) / 2, slice = blockIdx.x / tiles;
    int down = 0, across = blockIdx.x % tiles;
    while (across > down) across -= ++down;
    const int first = slice * rows_per_slice;
    jacobian += (long long)first * stride;
    normal += ((long long)slice * stride + across * GRAM_TILE) * stride + down * GRAM_TILE;

    Product<GRAM_TILE, GRAM_THREADS, GRAM_STAGES> product;
    const auto entry = [&](int row, int column) { return normal + column * stride + row; };
    if (adds) product.each(0, GRAM_TILE, [&](int row, int column, real& sum) { sum = *entry(row, column); });
    const int count = min(rows_per_slice, rows - first);
    product.add(jacobian + down * GRAM_TILE, jacobian + across * GRAM_TILE, stride, count, shared);
    product.each(0, GRAM_TILE, [&](int row, int column, real& sum) { *entry(row, column) = sum; });
}
