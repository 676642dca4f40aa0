// What batched kernels share: the task of a block, matrices with strides, and products of them in `double`.

using Size = long long;

constexpr int THREADS = 256, LANES = 32, WARPS = THREADS / LANES, TILE = 64;

#define BATCHED extern "C" __global__ void __launch_bounds__(THREADS)

__device__ __forceinline__ int own_lane() { return threadIdx.x % LANES; }
__device__ __forceinline__ int own_warp() { return threadIdx.x / LANES; }
__device__ __forceinline__ int at_most(int limit, Size count) { return count < limit ? count : limit; }
__device__ __forceinline__ int tiles_of(Size count) { return (count + TILE - 1) / TILE; }

// How many of the ascending `values` are below `bound`.
__device__ __forceinline__ int count_below(const unsigned* values, int count, unsigned bound) {
    int low = 0, high = count;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (values[middle] < bound) low = middle + 1;
        else high = middle;
    }
    return low;
}

// A task, and which of its blocks this is.
struct Share {
    int task, part;
};

struct Batch {
    const unsigned* ends;
    unsigned tasks, first;

    __device__ __forceinline__ Share own() const {
        const unsigned block = first + blockIdx.x;
        if (tasks == 0) return {int(block), 0};
        const int task = count_below(ends, tasks, block + 1);
        return {task, int(block - (task ? ends[task - 1] : 0))};
    }
};

struct View {
    double* first;
    Size down, across;

    __device__ __forceinline__ double& operator()(Size row, Size column) const { return first[row * down + column * across]; }
    __device__ __forceinline__ View from(Size row, Size column) const { return {&(*this)(row, column), down, across}; }
    __device__ __forceinline__ View transposed() const { return {first, across, down}; }
};

// For each lane, the sum of its values over the block's warps, in their order. The whole block calls this.
__device__ __forceinline__ double sum_over_warps(double value) {
    __shared__ double values[THREADS];
    __syncthreads();
    values[threadIdx.x] = value;
    __syncthreads();
    double sum = 0;
    for (int warp = 0; warp < WARPS; ++warp) sum += values[warp * LANES + own_lane()];
    return sum;
}

// A sum of products with at most TILE rows and columns. Each warp holds 16 × 32 of it, as `multiply_fragments` does.
struct Tile {
    int rows, columns;
    double sums[4][4] = {};

    __device__ __forceinline__ Tile(Size rows, Size columns) : rows(at_most(TILE, rows)), columns(at_most(TILE, columns)) {}

    // Adds A diag(weights) Bᵀ, where both have `depth` columns. Null weights are ones. The whole block calls this.
    __device__ __forceinline__ void add(View a, View b, int depth, const double* weights = nullptr) {
        if constexpr (SPLITS) add_split(a, b, depth, weights);
        else add_natively(a, b, depth, weights);
    }

    // Visits this thread's entries with their row, their column and their sum.
    template <class Visit>
    __device__ __forceinline__ void each(Visit visit) {
#pragma unroll
        for (int n = 0; n < 16; ++n) {
            const int row = top() + own_lane() / 4 + n / 2 % 2 * 8, column = side() + n / 4 * 8 + own_lane() % 4 * 2 + n % 2;
            if (row < rows && column < columns) visit(row, column, sums[n / 4][n % 4]);
        }
    }

    // C += factor · this. All loads come before the stores, so that they overlap.
    __device__ __forceinline__ void add_to(View c, double factor) {
        each([&](int row, int column, double& sum) { sum = c(row, column) + factor * sum; });
        each([&](int row, int column, double& sum) { c(row, column) = sum; });
    }

  private:
    __device__ static __forceinline__ int top() { return own_warp() % 4 * 16; }
    __device__ static __forceinline__ int side() { return own_warp() / 4 * 32; }
    __device__ __forceinline__ bool is_idle() const { return top() >= rows || side() >= columns; }

    __device__ __forceinline__ void add_split(View a, View b, int depth, const double* weights) {
        extern __shared__ Split split[];
        const bool is_right = Split::is_right(), is_inside = Split::own_row() < (is_right ? columns : rows);
        const View own = (is_right ? b : a).from(Split::own_row(), 0);
        split->add(sums, is_inside ? own.first : nullptr, own.across, depth, is_right ? weights : nullptr, is_idle());
    }

    __device__ __forceinline__ void add_natively(View a, View b, int depth, const double* weights) {
        constexpr int STEP = 16, AT_ONCE = THREADS / TILE, PITCH = TILE + 4;
        __shared__ double left[STEP][PITCH], right[STEP][PITCH];
        const int i = threadIdx.x % TILE, level = threadIdx.x / TILE;
        double next_left[STEP / AT_ONCE], next_right[STEP / AT_ONCE];
        const auto fetch = [&](int start) {
#pragma unroll
            for (int r = 0; r < STEP / AT_ONCE; ++r) {
                const int k = start + level + r * AT_ONCE;
                next_left[r] = k < depth && i < rows ? a(i, k) : 0.0;
                next_right[r] = k < depth && i < columns ? b(i, k) : 0.0;
                if (weights && k < depth) next_right[r] *= weights[k];
            }
        };
        fetch(0);
#pragma unroll 1
        for (int start = 0; start < depth; start += STEP) {
            __syncthreads();
#pragma unroll
            for (int r = 0; r < STEP / AT_ONCE; ++r) {
                left[level + r * AT_ONCE][i] = next_left[r];
                right[level + r * AT_ONCE][i] = next_right[r];
            }
            __syncthreads();
            fetch(start + STEP);
            if (is_idle()) continue;
#if __CUDA_ARCH__ >= 800
            const int group = own_lane() / 4;
#pragma unroll
            for (int step = 0; step < STEP; step += 8) {
                const double* from = &left[step + own_lane() % 4][top() + group];
                const double a_fragment[4] = {from[0], from[8], from[4 * PITCH], from[4 * PITCH + 8]};
#pragma unroll
                for (int n = 0; n < 4; ++n) {
                    from = &right[step + own_lane() % 4][side() + 8 * n + group];
                    const double b_fragment[2] = {from[0], from[4 * PITCH]};
                    multiply_fragments(sums[n], a_fragment, b_fragment);
                }
            }
#else
#pragma unroll 1
            for (int k = 0; k < STEP; ++k) {
                each([&](int row, int column, double& sum) { sum += left[k][row] * right[k][column]; });
            }
#endif
        }
    }
};
