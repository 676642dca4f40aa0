// Cholesky's factorisation and its triangular solves, each in one launch whose blocks wait for each other's results.
//
// A block learns its task from a ticket, and waits only for earlier tickets, whose blocks must already be running. So
// there is no deadlock, however few blocks the GPU holds at once.
//
// Most tiles are announced by a count once they are whole. Those on the critical path are handed over faster: they
// start as NaNs, which their readers watch. A result that would be NaN is therefore written as infinity.
//
// The factor `L` is padded with the identity to whole tiles, and its diagonal holds reciprocals. One more row of tiles
// below it holds the transposed inverse of each diagonal tile. Only the solves use those: the factorisation
// substitutes, because it must stay stable on matrices that are nearly singular.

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
__device__ __forceinline__ int await_tiles(const int* finished, int row, int other, int known) {
    __shared__ int count;
    const auto await_row = [&](int row) {
        int tiles;
        do asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(tiles) : "l"(finished + row) : "memory");
        while (tiles <= known);
        return tiles;
    };
    return from_first_thread(count, [&] { return min(await_row(row), await_row(other)); });
}

// Waits until `COUNT` entries, `stride` apart, have all been handed over.
template <int COUNT>
__device__ __forceinline__ void await_entries(real* entries, const volatile real* source, long long stride) {
    for (bool pending = true; pending;) {
        pending = false;
#pragma unroll
        for (int i = 0; i < COUNT; ++i) entries[i] = source[i * stride];
#pragma unroll
        for (int i = 0; i < COUNT; ++i) pending |= entries[i] != entries[i];
    }
}

__device__ __forceinline__ void hand_over(volatile real* target, real value) {
    *target = value == value ? value : __int_as_float(0x7f800000);
}

// Threads that finish no rows copy a panel of another block's tile to shared memory.
__device__ __forceinline__ void await_panel(real* panel, const real* source, long long stride) {
    if (threadIdx.x / TILE != 1) return;
    real entries[PANEL];
    await_entries<PANEL>(entries, source + threadIdx.x - TILE, stride);
#pragma unroll
    for (int column = 0; column < PANEL; ++column) panel[column * PITCH + threadIdx.x - TILE] = entries[column];
}

// `1/√x` with no branch, from the hardware's estimate and a step of third order. It is NaN unless `x` is positive.
__device__ __forceinline__ real reciprocal_root(real x) {
    double estimate;
    if (sizeof(real) == 4) estimate = rsqrtf(x);
    else asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"((double)x));
    const real root = estimate, error = 1 - x * root * root;
    return root + root * error * (real(0.5) + real(0.375) * error);
}

// Factors a small block in place. Every thread does this for itself, which is quicker than sharing the work.
__device__ __forceinline__ void factor_corner(real (&corner)[PANEL][PANEL]) {
#pragma unroll
    for (int column = 0; column < PANEL; ++column) {
        corner[column][column] = reciprocal_root(corner[column][column]);
#pragma unroll
        for (int row = column + 1; row < PANEL; ++row) {
            corner[row][column] *= corner[column][column];
#pragma unroll
            for (int later = column + 1; later <= row; ++later) {
                corner[row][later] -= corner[row][column] * corner[later][column];
            }
        }
    }
}

// Finishes this thread's row of the panel that starts at column `first`, whose diagonal block is at `source`. Gives
// whether its pivots are positive: one that is not makes all later ones NaN.
__device__ __forceinline__ bool finish_row(real (&entries)[PANEL], const real* source, bool on_diagonal, int first) {
    real corner[PANEL][PANEL];
#pragma unroll
    for (int row = 0; row < PANEL; ++row) {
#pragma unroll
        for (int column = 0; column <= row; ++column) corner[row][column] = source[column * PITCH + row];
    }
    if (on_diagonal) factor_corner(corner);
#pragma unroll
    for (int column = 0; column < PANEL; ++column) {
        entries[column] *= corner[column][column];
#pragma unroll
        for (int later = column + 1; later < PANEL; ++later) entries[later] -= entries[column] * corner[later][column];
        const int below = (int)threadIdx.x - first - column;
        if (on_diagonal && below <= 0) entries[column] = below == 0 ? corner[column][column] : 0;
    }
    return corner[PANEL - 1][PANEL - 1] > 0;
}

// Readies one column of tiles for `factor`.
extern "C" __global__ void __launch_bounds__(SUM_THREADS) reset_factor(real* lower, Progress* progress) {
    const long long stride = (gridDim.x + 1) * TILE;
    lower += blockIdx.x * TILE * (stride + 1);
    for (int entry = threadIdx.x; entry < 2 * TILE * TILE; entry += SUM_THREADS) {
        lower[entry / (2 * TILE) * stride + entry % (2 * TILE)] = __int_as_float(0x7fc00000);
    }
    if (threadIdx.x == 0) progress->finished[blockIdx.x] = 0;
    if (threadIdx.x == 0 && blockIdx.x == 0) progress->failed = 0;
}

// A block computes one tile of the factor of `normal` plus the diagonal `damping`. Earlier launches have
// computed those before `first_tile`.
extern "C" __global__ void __launch_bounds__(FACTOR_THREADS, SPLITS ? 1 : 2)
factor(const real* normal, int normal_stride, const real* damping, int size, int first_tile, real* lower,
       Progress* progress) {
    extern __shared__ __align__(16) real shared[];
    const int tiles = (size + TILE - 1) / TILE;
    const long long stride = (tiles + 1) * TILE;
    int across = 0, down = first_tile + take_ticket(progress);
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
    const int announced = is_inverse ? 0 : across - on_diagonal;
    for (int done = 0; done < announced;) {
        const int ready = min(await_tiles(progress->finished, down, across, done), announced);
        const real* columns = lower + done * TILE * stride;
        tile.add(columns + down * TILE, columns + across * TILE, stride, (ready - done) * TILE, shared);
        done = ready;
    }

    // Columns are counted from this tile's first. A diagonal tile receives the panels to its left, and any other tile
    // those of the diagonal above it.
    lower += across * TILE * stride;
    real *remainder = shared, *panel = shared + PANEL * PITCH;
    const auto received = [&](int first) { return shared + (2 * PANEL + (first & PANEL)) * PITCH; };
    const auto receive = [&](int first) {
        await_panel(received(first), lower + first * stride + across * TILE, stride);
    };
#pragma unroll 1
    for (int first = -TILE; first < 0 && on_diagonal && across > 0; first += PANEL) {
        receive(first);
        __syncthreads();
        tile.add_eight(received(first), received(first));
    }
    if (!on_diagonal) receive(0);
#pragma unroll 1
    for (int first = 0;; first += PANEL) {
        const bool is_last = first + PANEL == TILE;
        tile.each(first, first + PANEL, [&](int row, int column, real& sum) {
            remainder[(column - first) * PITCH + row] = -sum;
        });
        __syncthreads();
        if (threadIdx.x < TILE) {
            real entries[PANEL];
#pragma unroll
            for (int column = 0; column < PANEL; ++column) entries[column] = remainder[column * PITCH + threadIdx.x];
            const real* corner = (on_diagonal ? remainder : received(first)) + first;
            if (!finish_row(entries, corner, on_diagonal, first) && threadIdx.x == 0) progress->failed = 1;
#pragma unroll
            for (int column = 0; column < PANEL; ++column) {
                panel[column * PITCH + threadIdx.x] = entries[column];
                hand_over(lower + (first + column) * stride + down * TILE + threadIdx.x, entries[column]);
            }
        } else if (!on_diagonal && !is_last) {
            receive(first + PANEL);
        }
        __syncthreads();
        if (is_last) break;
        tile.add_eight(panel, on_diagonal ? panel : received(first));
    }
    if (threadIdx.x == 0 && !on_diagonal && !is_inverse) {
        asm volatile("st.release.gpu.s32 [%0], %1;" ::"l"(progress->finished + down), "r"(across + 1) : "memory");
    }
}

__device__ __forceinline__ real quad_sum(real value) {
    value += __shfl_xor_sync(~0u, value, 1);
    return value + __shfl_xor_sync(~0u, value, 2);
}

// `vectors` holds `b`, and then `y` and `x` as NaNs. A block solves one tile's rows of `L y = b` or of `Lᵀ x = y`, with
// four threads to a row.
extern "C" __global__ void __launch_bounds__(4 * TILE)
solve(const real* lower, int tiles, real* vectors, Progress* progress) {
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
        const int down = is_inverse ? tiles : back ? tile_at(step) : own;
        const int across = transposed || is_inverse ? own : step;
        const real* first = lower + (long long)across * TILE * stride + down * TILE;
        first += transposed ? row * stride + member : member * stride + row;
#pragma unroll
        for (int i = 0; i < EACH; ++i) ahead[i] = __ldg(first + i * (transposed ? 4 : 4 * stride));
    };
    load_ahead(0);
    real right, sum = 0;
    if (back) await_entries<1>(&right, source + own * TILE + row, 0);
    else right = source[own * TILE + row];
#pragma unroll 1
    for (int step = 0; step <= steps; ++step) {
#pragma unroll
        for (int i = 0; i < EACH; ++i) entries[i] = ahead[i];
        real* vector = known[step % 2];
        if (step < steps) {
            load_ahead(step + 1);
            if (threadIdx.x < TILE) {
                real entry;
                await_entries<1>(&entry, target + tile_at(step) * TILE + threadIdx.x, 0);
                vector[threadIdx.x] = entry;
            }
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
    if (member == 0) hand_over(target + own * TILE + row, sum);
}
