// All of a network but the products between hidden layers: activations, biases, the two ends, and the terms.
//
// The parameters of these are called thin. They lie in rows, with an entry for each neuron of each slab.

constexpr int ROW = SLABS * WIDTH, SQUARE = WIDTH * DEPTH;
constexpr int FIRST_BIAS = INPUTS * ROW, LAST_WEIGHTS = FIRST_BIAS + LAYERS * ROW;
constexpr int LAST_BIAS = LAST_WEIGHTS + OUTPUTS * ROW, FIRST_SCALAR = LAST_BIAS + OUTPUTS;
// The loss is summed as if it were the gradient of one more parameter.
constexpr int LOSS = FIRST_SCALAR + SCALARS;
static_assert(LOSS < THIN, "the host and the kernels agree on the thin parameters");

// A tile's record: its term, how many of its points count, and then each datum at every point.
constexpr int RECORD = 2 + DATA * POINTS;

struct Pass {
    Clock* clock;
    const float* records;
    // The first tile of each loss, and the end of the last. Without them, the records are just this launch's.
    const unsigned* bounds;
    const float* numbers;
    const float* thin;
    // For each pair of slabs in neighbouring layers, the weights and then their transpose.
    const Fragment* weights;
    // A copy of the gradient for each block, or for each split of the tiles.
    float* thin_gradients;
    float* square_gradients;
    Fragment* aside;
    // This launch takes up to `limit` of the loss's tiles, from `skipped` on.
    unsigned skipped, limit;

    // The position among all squares of the one from slab `from` to slab `to` of `layer`.
    __device__ static int square(int layer, int to, int from) { return ((layer - 1) * SLABS + to) * SLABS + from; }
    __device__ const Fragment* forward(int square) const { return weights + size_t(2 * square) * Weights::SIZE; }
    __device__ const Fragment* backward(int square) const { return forward(square) + Weights::SIZE; }
    __device__ float* own_thin_gradient() const { return thin_gradients + blockIdx.x * THIN; }
    __device__ float* square_gradient(int copy, int square) const {
        return square_gradients + (size_t(copy) * (LAYERS - 1) * SLABS * SLABS + square) * SQUARE;
    }
    __device__ void check(float value) const {
        if (!isfinite(value)) clock->spoiled = 1;
    }
};

// The tiles of a launch.
struct Tiles {
    const float* records;
    int count = 0;
    float scale;

    __device__ explicit Tiles(const Pass& pass) : records(pass.records) {
        const Clock clock = *pass.clock;
        scale = clock.scale;
        if (clock.is_idle()) return;
        const unsigned first = pass.bounds ? pass.bounds[clock.loss] + pass.skipped : 0;
        const unsigned end = pass.bounds ? pass.bounds[clock.loss + 1] : pass.limit;
        records += size_t(first) * RECORD;
        count = first < end ? min(end - first, pass.limit) : 0;
    }

    __device__ const float* record(int tile) const { return records + size_t(tile) * RECORD; }
};

// Calls `work` with each of this thread's neurons at each of its points: `work(cell)`, for `cell(jets, channel)`.
template <class Work>
__device__ __forceinline__ void each_jet(Work work) {
#pragma unroll
    for (int i = 0; i < POINTS / 2; ++i) {
        work([i](auto& jets, int channel) -> auto& { return jets.at[channel * (POINTS / 8) + i / 4][i % 4]; });
    }
}

// The jets of σ(z) and of σ′(z). What is not used is not computed.
struct Activated {
    Jets values, slopes;
};

// `numbers` begin with the weights of the jet's sum of second derivatives.
__device__ __forceinline__ Activated activate(int layer, const Jets& z, const float* numbers) {
    Activated activated;
    with_activation(layer, [&](auto activation) {
        each_jet([&](auto cell) {
            float in[CHANNELS], out[2 * CHANNELS] = {};
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) in[c] = cell(z, c);
            activation.with_slopes(in, numbers, out);
#pragma unroll
            for (int c = 0; c < CHANNELS; ++c) cell(activated.values, c) = out[c], cell(activated.slopes, c) = out[CHANNELS + c];
        });
    });
    return activated;
}

// Turns the adjoints of σ(z) into those of z.
__device__ __forceinline__ void pull_back(const Jets& slopes, const float* numbers, Jets& adjoints) {
    each_jet([&](auto cell) {
        float in[2 * CHANNELS], out[CHANNELS] = {};
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) in[c] = cell(slopes, c), in[CHANNELS + c] = cell(adjoints, c);
        quick::adjoint(in, numbers, out);
#pragma unroll
        for (int c = 0; c < CHANNELS; ++c) cell(adjoints, c) = out[c];
    });
}

__device__ __forceinline__ float2 pair_at(const float* first) { return *reinterpret_cast<const float2*>(first); }

// In what follows, `thin` and `gradient` point to the first neuron of a slab in the first row.
__device__ __forceinline__ float2 biases(const float* thin, int layer) { return pair_at(thin + FIRST_BIAS + layer * ROW + own_neuron()); }

__device__ __forceinline__ void add_biases(Jets& jets, float2 bias) {
#pragma unroll
    for (int i = 0; i < POINTS / 2; ++i) jets.at[i / 4][i % 4] += i % 4 < 2 ? bias.x : bias.y;
}

// Adds what the four threads that share two neurons have summed for them, and gives this thread's part of it.
__device__ __forceinline__ float add_to_row(float* row, float first, float second) {
    const bool is_second = lane() % 2;
    float sum = (is_second ? second : first) + __shfl_xor_sync(~0u, is_second ? first : second, 1);
    sum += __shfl_xor_sync(~0u, sum, 2);
    if (lane() % 4 < 2) add_to_own(row + own_neuron() + is_second, sum);
    return sum;
}

__device__ __forceinline__ void add_bias_gradient(float* gradient, int layer, const Jets& adjoints) {
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < POINTS / 2; ++i) sums[i % 4 / 2] += adjoints.at[i / 4][i % 4];
    add_to_row(gradient + FIRST_BIAS + layer * ROW, sums[0], sums[1]);
}

// A row for each input or each output of the network, with an entry for each column. Where the rows are few, the
// channels that are zero in a row of inputs cost nothing.
template <int COUNT, bool IS_INPUT>
struct Table {
    static constexpr int UNROLLED = IS_INPUT && COUNT <= 4 ? COUNT : 1;
    const float* entries;

    // Calls `work(group, pair)` with this thread's two entries in each group of a row.
    template <class Work>
    __device__ __forceinline__ void each(int row, Work work) const {
#pragma unroll
        for (int group = 0; group < GROUPS; ++group) {
            if (IS_INPUT && UNROLLED == COUNT && !is_fed(row, group / (POINTS / 8))) continue;
            work(group, pair_at(entries + row * COLUMNS + 8 * group + own_column()));
        }
    }

    // Adds its rows, each times a row of weights.
    __device__ __forceinline__ void spread(Jets& jets, const float* weights) const {
#pragma unroll UNROLLED
        for (int row = 0; row < COUNT; ++row) {
            const float2 weight = pair_at(weights + row * ROW + own_neuron());
            each(row, [&](int group, float2 entry) {
                float(&own)[4] = jets.at[group];
                own[0] += weight.x * entry.x, own[1] += weight.x * entry.y;
                own[2] += weight.y * entry.x, own[3] += weight.y * entry.y;
            });
        }
    }

    // The gradient of those weights. What it gives is finite if all that it reads of `jets` is.
    __device__ __forceinline__ float correlate(const Jets& jets, float* gradient) const {
        float total = 0;
#pragma unroll UNROLLED
        for (int row = 0; row < COUNT; ++row) {
            float sums[4] = {};
            each(row, [&](int group, float2 entry) {
                const float(&own)[4] = jets.at[group];
                sums[0] += own[0] * entry.x, sums[1] += own[1] * entry.y;
                sums[2] += own[2] * entry.x, sums[3] += own[3] * entry.y;
            });
            total += add_to_row(gradient + row * ROW, sums[0] + sums[1], sums[2] + sums[3]);
        }
        return total;
    }
};
using Inputs = Table<INPUTS, true>;

__device__ __forceinline__ Jets first_layer(const float* thin, const float* inputs) {
    Jets z;
    add_biases(z, biases(thin, 0));
    Inputs{inputs}.spread(z, thin);
    return z;
}

// An overflow anywhere on the way back has reached these adjoints, so this is the one place that looks for it.
__device__ __forceinline__ void finish_first_layer(const Pass& pass, float* gradient, const float* inputs,
                                                   const Jets& adjoints) {
    pass.check(Inputs{inputs}.correlate(adjoints, gradient));
}

// What the last layer needs in shared memory.
struct Head {
    // Each warp's part of the outputs.
    float parts[WARPS][OUTPUTS][COLUMNS];
    float adjoints[OUTPUTS][COLUMNS];

    // Sums over the warp's neurons. Each exchange halves what a thread holds, so there are fewer than columns.
    __device__ __forceinline__ void project(const Jets& activated, const float* thin, bool is_first_slab) {
        constexpr int EACH = (GROUPS + 3) / 4;
#pragma unroll 1
        for (int output = 0; output < OUTPUTS; ++output) {
            const float2 weight = pair_at(thin + LAST_WEIGHTS + output * ROW + own_neuron());
            float sums[8 * EACH] = {};
#pragma unroll
            for (int i = 0; i < 2 * GROUPS; ++i) {
                sums[i] = weight.x * activated.at[i / 2][i % 2] + weight.y * activated.at[i / 2][2 + i % 2];
            }
#pragma unroll
            for (int bit = 4; bit >= 1; bit /= 2) {
                const bool is_upper = lane() & 4 * bit;
#pragma unroll
                for (int i = 0; i < 4 * EACH; ++i) {
                    if (i >= bit * EACH) continue;
                    const float lower = sums[i], upper = sums[i + bit * EACH];
                    sums[i] = (is_upper ? upper : lower) + __shfl_xor_sync(~0u, is_upper ? lower : upper, 4 * bit);
                }
            }
#pragma unroll
            for (int i = 0; i < EACH; ++i) {
                const int index = lane() / 4 * EACH + i;
                if (index >= 2 * GROUPS) continue;
                float& part = parts[warp()][output][index / 2 * 8 + own_column() + index % 2];
                part = is_first_slab ? sums[i] : part + sums[i];
            }
        }
    }

    // The first warp runs the tile's term. `thin` and `gradient` are those of the first slab.
    __device__ __forceinline__ void run_term(const Pass& pass, const float* record, float scale, const float* numbers,
                                             const float* thin, float* gradient) {
        // The gradients of the last biases and of the scalars, and then the loss.
        float totals[OUTPUTS + SCALARS + 1] = {};
#pragma unroll 1
        for (int point = lane(); point < POINTS; point += 32) {
            float jets[OUTPUTS][CHANNELS] = {}, slopes[OUTPUTS][CHANNELS] = {}, by_scalar[SCALARS + 1] = {};
#pragma unroll
            for (int i = 0; i < OUTPUTS * CHANNELS; ++i) {
                const int output = i / CHANNELS, channel = i % CHANNELS;
                float sum = channel == 0 ? thin[LAST_BIAS + output] : 0;
#pragma unroll
                for (int part = 0; part < WARPS; ++part) sum += parts[part][output][channel * POINTS + point];
                jets[output][channel] = sum * unit(channel);
            }
            const float *data = record + 2 + point, *scalars = thin + FIRST_SCALAR;
            const float loss = term(int(record[0]), data, numbers, pass.numbers, jets, scalars, slopes, by_scalar);
            const float share = point < record[1], factor = share * scale;
#pragma unroll
            for (int i = 0; i < OUTPUTS * CHANNELS; ++i) {
                const int output = i / CHANNELS, channel = i % CHANNELS;
                adjoints[output][channel * POINTS + point] = slopes[output][channel] * (factor * unit(channel));
                if (channel == 0) totals[output] += slopes[output][0] * factor;
            }
#pragma unroll
            for (int scalar = 0; scalar < SCALARS; ++scalar) totals[OUTPUTS + scalar] += by_scalar[scalar] * factor;
            totals[OUTPUTS + SCALARS] += loss * share;
        }
#pragma unroll
        for (int i = 0; i <= OUTPUTS + SCALARS; ++i) {
#pragma unroll
            for (int bit = 16; bit >= 1; bit /= 2) totals[i] += __shfl_xor_sync(~0u, totals[i], bit);
            if (lane() == 0) add_to_own(gradient + LAST_BIAS + i, totals[i]), pass.check(totals[i]);
        }
    }

    // The adjoints of the last hidden layer's activations.
    __device__ __forceinline__ Jets turn_back(const Jets& activated, const float* thin, float* gradient) const {
        const Table<OUTPUTS, false> table{adjoints[0]};
        table.correlate(activated, gradient + LAST_WEIGHTS);
        Jets jets;
        table.spread(jets, thin + LAST_WEIGHTS);
        return jets;
    }
};

// Fills a row for each of the network's inputs, with an entry for each column.
__device__ __forceinline__ void enter(const float* record, const float* numbers, float* inputs) {
#pragma unroll 1
    for (int point = threadIdx.x; point < POINTS; point += THREADS) {
        float jets[INPUTS][CHANNELS] = {};
        features(int(record[0]), record + 2 + point, numbers, jets);
#pragma unroll
        for (int i = 0; i < INPUTS * CHANNELS; ++i) {
            inputs[i * POINTS + point] = jets[i / CHANNELS][i % CHANNELS] * (1 / unit(i % CHANNELS));
        }
    }
}

template <class Shared>
__device__ __forceinline__ Shared& shared_memory() {
    static_assert(sizeof(Shared) <= SHARED_BYTES, "the host asks for enough shared memory");
    extern __shared__ __align__(128) char bytes[];
    return *reinterpret_cast<Shared*>(bytes);
}

