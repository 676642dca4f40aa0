// The multifrontal factorisation of one level of the tree. Each sum has a fixed order.

// The pivots that are eliminated between two products of tiles.
constexpr int PANEL = 32;

// A block of the matrix, the scales of its rows, and its place in a front.
struct Entries {
    const double *values, *scales;
    Size front, top, left, rows, columns;
};

BATCHED add_entries(Batch batch, const Entries* entries, const Front* fronts) {
    const Entries own = entries[batch.own().task];
    const Front front = fronts[own.front];
    for (int j = own_warp(); j < own.columns; j += WARPS) {
        for (int i = own_lane(); i < own.rows; i += LANES) front(own.top + i, own.left + j) = own.values[j * own.rows + i] * own.scales[i];
    }
}

// A block takes WARPS columns of a front, and adds to them from each child in turn.
BATCHED add_complements(Batch batch, const Front* fronts, Size is_lu) {
    const auto [task, part] = batch.own();
    const Front front = fronts[task];
    for (int index = 0; index < front.child_count; ++index) {
        const double* complement = front.children[index].complement;
        const unsigned* places = front.children[index].places;
        const int height = front.children[index].height;
        for (int j = count_below(places, height, part * WARPS); j < height && places[j] < (part + 1) * WARPS; ++j) {
            const int column = places[j];
            for (int i = (is_lu ? 0 : j) + threadIdx.x; i < height; i += THREADS) front(places[i], column) += complement[Size(j) * height + i];
        }
        __syncthreads();
    }
}

// The row with the largest size that any thread has found, and of those the first.
__device__ __forceinline__ int largest_row(double size, int row) {
    __shared__ double sizes[WARPS];
    __shared__ int rows[WARPS];
    const auto keep_larger = [&](double other_size, int other_row) {
        if (other_size > size || (other_size == size && other_row < row)) size = other_size, row = other_row;
    };
    for (int gap = LANES / 2; gap; gap /= 2) {
        const double other_size = __shfl_xor_sync(~0u, size, gap);
        keep_larger(other_size, __shfl_xor_sync(~0u, row, gap));
    }
    if (own_lane() == 0) sizes[own_warp()] = size, rows[own_warp()] = row;
    __syncthreads();
    for (int warp = 0; warp < WARPS; ++warp) keep_larger(sizes[warp], rows[warp]);
    return row;
}

template <class T>
__device__ __forceinline__ void exchange(T& a, T& b) {
    const T first = a;
    a = b;
    b = first;
}

// Σ a(i, l) b(j, l) for l from `first` to before `end`.
__device__ __forceinline__ double row_product(View a, int i, View b, int j, int first, int end) {
    double sum = 0;
#pragma unroll 8
    for (int l = first; l < end; ++l) sum += a(i, l) * b(j, l);
    return sum;
}

// One block factors A: by Crout's order within a panel, and then a product for what lies beyond it.
BATCHED factor_diagonals(Batch batch, const Front* fronts, Size is_lu, unsigned* has_failed) {
    constexpr double LEAST = 2.2250738585072014e-308, MOST = 1.7976931348623157e308;
    const Front front = fronts[batch.own().task];
    const int width = front.width;
    const View a = front.square(), upper = front.upper_transposed(is_lu);
    unsigned* order = front.exchanges + width;
    for (int i = threadIdx.x; i < width; i += THREADS) order[i] = i;
    for (int start = 0; start < width; start += PANEL) {
        const int end = start + at_most(PANEL, width - start);
        for (int k = start; k < end; ++k) {
            double size = 0;
            int row = k;
            for (int i = k + threadIdx.x; i < width; i += THREADS) {
                const double entry = a(i, k) -= row_product(a, i, upper, k, start, k);
                if (fabs(entry) > size) size = fabs(entry), row = i;
            }
            if (is_lu) {
                row = largest_row(size, row);
                for (int j = threadIdx.x; j < width && row != k; j += THREADS) exchange(a(k, j), a(row, j));
                if (threadIdx.x == 0) front.exchanges[k] = row, exchange(order[k], order[row]);
            }
            __syncthreads();
            const double pivot = is_lu ? a(k, k) : sqrt(a(k, k));
            if (!(fabs(pivot) >= LEAST && fabs(pivot) <= MOST)) *has_failed = 1;
            for (int i = k + 1 + threadIdx.x; i < width; i += THREADS) {
                a(i, k) /= pivot;
                if (is_lu) a(k, i) -= row_product(a, k, upper, i, start, k);
            }
            __syncthreads();
            if (threadIdx.x == 0) a(k, k) = pivot;
        }
        for (int left = end; left < width; left += TILE) {
            for (int top = is_lu ? end : left; top < width; top += TILE) {
                Tile tile(width - top, width - left);
                tile.add(a.from(top, start), upper.from(left, start), end - start);
                tile.add_to(a.from(top, left), -1);
            }
        }
        __syncthreads();
    }
}

// A block solves X Tᵀ = X for TILE rows of C, with T = Uᵀ, or of (PB)ᵀ, with T = L.
BATCHED solve_panels(Batch batch, const Front* fronts, Size is_lu) {
    __shared__ double known[PANEL][TILE], triangle[PANEL][PANEL], inverses[PANEL];
    const auto [task, part] = batch.own();
    const Front front = fronts[task];
    const bool is_right = part >= tiles_of(front.height);
    const int top = part % tiles_of(front.height) * TILE, rows = at_most(TILE, front.height - top), i = threadIdx.x;
    const View x = View{is_right ? front.right : front.below, 1, front.height}.from(top, 0);
    const View t = is_right ? front.square() : front.upper_transposed(is_lu);
    for (int k = 0; is_right && i < rows && k < front.width; ++k) {
        if (front.exchanges[k] != k) exchange(x(i, k), x(i, front.exchanges[k]));
    }
    for (int start = 0; start < front.width; start += PANEL) {
        const int count = at_most(PANEL, front.width - start);
        __syncthreads();
        Tile tile(rows, count);
        tile.add(x, t.from(start, 0), start);
        tile.each([&](int row, int column, double sum) { known[column][row] = x(row, start + column) - sum; });
        for (int l = own_warp(); l < count && own_lane() < count; l += WARPS) triangle[l][own_lane()] = t(start + own_lane(), start + l);
        if (i < count) inverses[i] = is_right ? 1.0 : 1 / t(start + i, start + i);
        __syncthreads();
        for (int k = 0; i < rows && k < count; ++k) {
            double value = known[k][i];
#pragma unroll 4
            for (int l = 0; l < k; ++l) value -= known[l][i] * triangle[l][k];
            x(i, start + k) = known[k][i] = value * inverses[k];
        }
    }
}

// A block takes one tile of D.
BATCHED update_complements(Batch batch, const Front* fronts, Size is_lu) {
    const auto [task, part] = batch.own();
    const Front& front = fronts[task];
    const Size height = front.height;
    const int top = part % tiles_of(height) * TILE, left = part / tiles_of(height) * TILE;
    if (!is_lu && top < left) return;
    Tile tile(height - top, height - left);
    tile.add({front.below + top, 1, height}, {front.right + left, 1, height}, front.width);
    tile.add_to(View{front.complement, 1, height}.from(top, left), -1);
}
