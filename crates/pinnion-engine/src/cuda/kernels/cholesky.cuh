// Cholesky's factorisation and its triangular solves, each in one launch whose blocks wait for each other's results.
//
// A block learns its task from a ticket, and waits only for earlier tickets, whose blocks must already be running. So
// there is no deadlock, however few blocks the GPU holds at once.
//
// The factor `L` is padded with the identity to whole tiles, and its diagonal holds reciprocals. One more row of tiles
// below it holds the transposed inverse of each diagonal tile. Only the solves use those: the factorisation substitutes,
// because it must stay stable on matrices that are nearly singular.

using CholeskyTile = Product<TILE, FACTOR_THREADS, FACTOR_STAGES>;
constexpr int PANEL = 8, PITCH = CholeskyTile::PITCH;

struct Progress {
    int failed;
    unsigned tickets;  // returns to zero with the last of a launch
    int finished[1];   // for each row of tiles, how many from the left
};

// The value that the first thread computes, for all. A barrier must pass before the next use.
template <class Compute>
__device__ __forceinline__ int from_first_thread(int& shared, Compute compute) {
    if (threadIdx.x == 0) shared = compute();
    __syncthreads();
    return shared;
}

__device__ __forceinline__ int take_ticket(Progress* progress) {
    __shared__ int ticket;
    return from_first_thread(ticket, [&] { return atomicInc(&progress->tickets, gridDim.x - 1); });
}

// Waits until two rows both have more than `known` finished tiles, and gives how many they have.
__device__ __forceinline__ int await_tiles(const volatile int* finished, int row, int other, int known) {
    __shared__ int count;
    return from_first_thread(count, [&] {
        int both;
        do both = min(finished[row], finished[other]);
        while (both <= known);
        __threadfence();
        return both;
    });
}

// Factors a small block in place. Every thread does this for itself, which is quicker than sharing the work.
__device__ __forceinline__ bool factor_corner(real (&corner)[PANEL][PANEL]) {
    bool definite = true;
#pragma unroll
    for (int column = 0; column < PANEL; ++column) {
        definite &= corner[column][column] > 0;
        corner[column][column] = rsqrt(corner[column][column]);
#pragma unroll
        for (int row = column + 1; row < PANEL; ++row) {
            corner[row][column] *= corner[column][column];
#pragma unroll
            for (int later = column + 1; later <= row; ++later) corner[row][later] -= corner[row][column] * corner[later][column];
        }
    }
    return definite;
}

// Finishes this thread's row of the panel that starts at column `first`, whose diagonal block is at `source`.
__device__ __forceinline__ bool finish_row(real (&entries)[PANEL], const real* source, bool on_diagonal, int first) {
    real corner[PANEL][PANEL];
#pragma unroll
    for (int row = 0; row < PANEL; ++row) {
#pragma unroll
        for (int column = 0; column <= row; ++column) corner[row][column] = source[column * PITCH + row];
    }
    const bool definite = !on_diagonal || factor_corner(corner);
#pragma unroll
    for (int column = 0; column < PANEL; ++column) {
        entries[column] *= corner[column][column];
#pragma unroll
        for (int later = column + 1; later < PANEL; ++later) entries[later] -= entries[column] * corner[later][column];
        const int below = (int)threadIdx.x - first - column;
        if (on_diagonal && below <= 0) entries[column] = below == 0 ? corner[column][column] : 0;
    }
    return definite;
}

// A block computes one tile of the factor of `normal` plus the diagonal `damping`.
extern "C" __global__ void __launch_bounds__(FACTOR_THREADS, 2)
factor(const real* normal, int normal_stride, const real* damping, int size, real* lower, Progress* progress) {
    extern __shared__ __align__(16) real shared[];
    const int tiles = (size + TILE - 1) / TILE;
    const long long stride = (tiles + 1) * TILE;
    int across = 0, down = take_ticket(progress);
    while (down > tiles) down -= tiles - across++;
    const bool on_diagonal = down == across, is_inverse = down == tiles;

    // The sums hold the negative of what remains to be factored.
    CholeskyTile tile;
    tile.each(0, TILE, [&](int row, int column, real& sum) {
        const int i = (is_inverse ? across : down) * TILE + row, j = across * TILE + column;
        const bool inside = !is_inverse && i < size && j < size;
        sum = inside ? -normal[(long long)j * normal_stride + i] : 0;
        if (i == j) sum -= inside ? damping[i] : 1;
    });
    for (int done = 0; done < across && !is_inverse;) {
        const int ready = min(await_tiles(progress->finished, down, across, done), across);
        const real* columns = lower + done * TILE * stride;
        tile.add(columns + down * TILE, columns + across * TILE, stride, (ready - done) * TILE, shared);
        done = ready;
    }

    real *remainder = shared, *panel = remainder + PANEL * PITCH, *diagonal = panel + PANEL * PITCH;
    lower += across * TILE * stride;
    if (!on_diagonal) {
        await_tiles(progress->finished, across, across, across);
        CholeskyTile::start_copies<TILE>(diagonal, lower + across * TILE, stride);
        end_copy_group();
    }
#pragma unroll 1
    for (int first = 0; first < TILE; first += PANEL) {
        tile.each(first, first + PANEL, [&](int row, int column, real& sum) { remainder[(column - first) * PITCH + row] = -sum; });
        await_copies<0>();
        if (threadIdx.x < TILE) {
            real entries[PANEL];
#pragma unroll
            for (int column = 0; column < PANEL; ++column) entries[column] = remainder[column * PITCH + threadIdx.x];
            const real* corner = (on_diagonal ? remainder : diagonal + first * PITCH) + first;
            if (!finish_row(entries, corner, on_diagonal, first) && threadIdx.x == 0) progress->failed = 1;
#pragma unroll
            for (int column = 0; column < PANEL; ++column) {
                panel[column * PITCH + threadIdx.x] = entries[column];
                lower[(first + column) * stride + down * TILE + threadIdx.x] = entries[column];
            }
        }
        __syncthreads();
        if (first + PANEL < TILE) tile.add_eight(panel, on_diagonal ? panel : diagonal + first * PITCH);
    }
    if (threadIdx.x == 0 && !is_inverse) {
        __threadfence();
        static_cast<volatile int*>(progress->finished)[down] = across + 1;
    }
}

// An entry of a solution is NaN until its block has written it.
__device__ __forceinline__ real await_entry(const volatile real* entry) {
    real value;
    do value = *entry;
    while (value != value);
    return value;
}

__device__ __forceinline__ real quad_sum(real value) {
    value += __shfl_xor_sync(~0u, value, 1);
    return value + __shfl_xor_sync(~0u, value, 2);
}

// `vectors` holds `b`, and then `y` and `x` as NaNs. A block solves one tile's rows of `L y = b` or of `Lᵀ x = y`, with
// four threads to a row. A result that would be NaN is infinite instead.
extern "C" __global__ void __launch_bounds__(4 * TILE) solve(const real* lower, int tiles, real* vectors, Progress* progress) {
    constexpr int EACH = TILE / 4;
    __shared__ real known[2][TILE];
    const int ticket = take_ticket(progress), row = threadIdx.x / 4, member = threadIdx.x % 4;
    const bool back = ticket >= tiles;
    const int steps = back ? ticket - tiles : ticket;
    const auto tile_at = [&](int step) { return back ? tiles - 1 - step : step; };
    const int own = tile_at(steps), stride = (tiles + 1) * TILE;
    real *source = vectors + back * tiles * TILE, *target = source + tiles * TILE;

    // The tiles to multiply by are those of earlier steps, and last the inverse. Each is loaded a step ahead.
    real entries[EACH], ahead[EACH];
    const auto load_ahead = [&](int step) {
        const bool is_inverse = step == steps, transposed = back != is_inverse;
        const int down = is_inverse ? tiles : back ? tile_at(step) : own, across = transposed || is_inverse ? own : step;
        const real* first = lower + (long long)across * TILE * stride + down * TILE;
        first += transposed ? row * stride + member : member * stride + row;
#pragma unroll
        for (int i = 0; i < EACH; ++i) ahead[i] = __ldg(first + i * (transposed ? 4 : 4 * stride));
    };
    load_ahead(0);
    const real right = back ? await_entry(source + own * TILE + row) : source[own * TILE + row];
    real sum = 0;
#pragma unroll 1
    for (int step = 0; step <= steps; ++step) {
#pragma unroll
        for (int i = 0; i < EACH; ++i) entries[i] = ahead[i];
        real* vector = known[step % 2];
        if (step < steps) {
            load_ahead(step + 1);
            if (threadIdx.x < TILE) vector[threadIdx.x] = await_entry(target + tile_at(step) * TILE + threadIdx.x);
        } else {
            const real rest = right - quad_sum(sum);
            if (member == 0) vector[row] = rest;
            sum = 0;
        }
        __syncthreads();
        real chains[4] = {};
#pragma unroll
        for (int i = 0; i < EACH; ++i) chains[i % 4] += entries[i] * vector[4 * i + member];
        sum += (chains[0] + chains[1]) + (chains[2] + chains[3]);
    }
    sum = quad_sum(sum);
    if (member == 0) static_cast<volatile real*>(target)[own * TILE + row] = sum == sum ? sum : __int_as_float(0x7f800000);
}
