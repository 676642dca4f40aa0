// What both solvers share: their arguments, teams of threads, and the backward error.

// Mirrors `Job` in launch.rs.
struct Job {
    const unsigned* offsets;
    const unsigned* columns;
    // The systems lie one after another in these three.
    const double* values;
    const double* b;
    double* x;
    // For each system: its backward error, or -1 if the answer cannot be vouched for, and its iterations.
    double2* outcomes;
    // Working storage that does not fit in shared memory: `workspace` numbers for each team.
    double* scratch;
    unsigned long long workspace;
    double tolerance;
    unsigned size, entries, count, max_corrections;
};

constexpr unsigned WARP = 32, ALL_LANES = ~0u, MAX_REDUCED = 6;

extern __shared__ __align__(16) double shared_workspace[];

// The larger of a magnitude and |value|. Comparing the bits makes NaN the largest of all.
__device__ inline double peak(double magnitude, double value) {
    const long long no_sign = 0x7fffffffffffffff;
    return __longlong_as_double(max(__double_as_longlong(magnitude) & no_sign, __double_as_longlong(value) & no_sign));
}

__device__ inline double over(double top, double bottom) { return top == 0 ? 0 : top / bottom; }

// The same numbers as `probe` in system.rs.
__device__ inline double probe(unsigned row) {
    unsigned hash = (row + 1) * 0x9E3779B1u;
    hash = (hash ^ (hash >> 15)) * 0x85EBCA6Bu;
    return __longlong_as_double(__double_as_longlong(0.5) | (long long)hash << 20);
}

// The threads of one block, solving one system.
struct Block {
    unsigned parity = 0;

    __device__ unsigned rank() const { return threadIdx.x; }
    __device__ unsigned threads() const { return blockDim.x; }
    __device__ unsigned number() const { return blockIdx.x; }
    __device__ unsigned teams() const { return gridDim.x; }
    __device__ void sync() { __syncthreads(); }

    // Gives every thread the sums of the first SUMS values and the peaks of the rest, in a fixed order. Also a barrier.
    template <int SUMS, int N> __device__ void reduce(double (&values)[N]) {
        const unsigned lane = threadIdx.x % WARP;
        // The two halves alternate, so that one barrier a call is enough.
        double(*partial)[WARP] = storage(parity ^= 1);
        across_warp<SUMS>(values);
        for (int k = 0; k < N; k++)
            if (lane == 0) partial[k][threadIdx.x / WARP] = values[k];
        sync();
        for (int k = 0; k < N; k++) values[k] = lane < blockDim.x / WARP ? partial[k][lane] : 0;
        across_warp<SUMS>(values);
    }

  private:
    __device__ static auto storage(unsigned half) -> double (*)[WARP] {
        __shared__ double partial[2][MAX_REDUCED][WARP];
        return partial[half];
    }

    template <int SUMS, int N> __device__ static void across_warp(double (&values)[N]) {
        static_assert(N <= MAX_REDUCED);
        for (unsigned distance = WARP / 2; distance > 0; distance /= 2)
            for (int k = 0; k < N; k++) {
                const double other = __shfl_xor_sync(ALL_LANES, values[k], distance);
                values[k] = k < SUMS ? values[k] + other : peak(values[k], other);
            }
    }
};

// All threads of a cooperative launch, solving one system. It has no more blocks than a block has threads.
struct Grid {
    // Starts at zero.
    unsigned* arrivals;
    // 2 × MAX_REDUCED numbers for each block.
    double* partials;
    Block block = {};
    unsigned expected = 0, parity = 0;

    __device__ unsigned rank() const { return blockIdx.x * blockDim.x + threadIdx.x; }
    __device__ unsigned threads() const { return gridDim.x * blockDim.x; }
    __device__ unsigned number() const { return 0; }
    __device__ unsigned teams() const { return 1; }

    __device__ void sync() {
        expected += gridDim.x;
        block.sync();
        if (threadIdx.x == 0) {
            __threadfence();
            atomicAdd(arrivals, 1);
            while (int(*(volatile unsigned*)arrivals - expected) < 0) {}
            __threadfence();
        }
        block.sync();
    }

    template <int SUMS, int N> __device__ void reduce(double (&values)[N]) {
        volatile double* partial = partials + (parity ^= 1) * MAX_REDUCED * gridDim.x;
        block.reduce<SUMS>(values);
        for (int k = 0; k < N; k++)
            if (threadIdx.x == 0) partial[k * gridDim.x + blockIdx.x] = values[k];
        sync();
        for (int k = 0; k < N; k++) values[k] = threadIdx.x < gridDim.x ? partial[k * gridDim.x + threadIdx.x] : 0;
        block.reduce<SUMS>(values);
    }
};

template <typename Team, typename Work> __device__ void each_row(const Job& job, const Team& team, Work work) {
    for (unsigned row = team.rank(); row < job.size; row += team.threads()) work(row);
}

// The backward error, gathered row by row, as in `System::accuracy`.
struct Accuracy {
    enum { A, B, X, R, SCALED_X, SCALED_R, COUNT };
    double norms[COUNT] = {};

    __device__ void add_row(double row_sum, double row_size, double b, double x, double scaled_x, double r) {
        const double row[COUNT] = {row_sum, b, x, r, scaled_x, r / row_size};
        for (int k = 0; k < COUNT; k++) norms[k] = peak(norms[k], row[k]);
    }

    __device__ double plain() const { return over(over(norms[R], norms[A]), norms[X] + norms[B] / norms[A]); }
    __device__ double worst() const { return peak(plain(), over(norms[SCALED_R], 2 * norms[SCALED_X])); }
};

// Calls `correct`, which improves the answer and measures it, until it meets the tolerance or stops gaining.
// Returns the backward error, or -1.
template <typename Correct> __device__ double refine(const Job& job, Correct correct) {
    double last = 0;
    for (unsigned pass = 0; pass < job.max_corrections; pass++) {
        const Accuracy accuracy = correct(pass);
        const double worst = accuracy.worst();
        if (worst <= job.tolerance) return accuracy.plain();
        if (pass > 0 && !(2 * worst < last)) break;
        last = worst;
    }
    return -1;
}
