// The three products of a dense layer, each fused with the work that follows it.

struct Job {
    real *a, *b, *product, *extra;
    unsigned long long first_group;
    int rows, inputs, outputs, activation, lanes;
};

// Not inlined, since a thread has up to 32 pairs and these functions are long.
__device__ __noinline__ Pair curve(int activation, Pair z) {
    if (activation == TANH) return {tanh(z.first), tanh(z.second)};
    if (activation == SIGMOID) return {1 / (1 + exp(-z.first)), 1 / (1 + exp(-z.second))};
    return {sin(z.first), sin(z.second)};
}

__device__ __noinline__ Pair cosine(Pair z) { return {cos(z.first), cos(z.second)}; }

// `kept` is the activation's value, or its slope for a sine.
__device__ __forceinline__ real slope(int activation, real kept) {
    const real curved = activation == TANH ? fma(-kept, kept, real(1)) : kept * (1 - kept);
    return activation == LINEAR ? 1 : activation == RELU ? real(kept > 0) : activation == SIN ? kept : curved;
}

// From inputs `a`, and weights `b` followed by biases, to outputs. A sine's slopes go to `extra`, unless it is null.
template <int ROWS, int COLUMNS>
__device__ __forceinline__ void forward(const Job& job) {
    const int across = (job.outputs + COLUMNS - 1) / COLUMNS;
    const Matrix weights = {job.b, job.outputs, job.inputs}, biases = {weights.at(job.outputs, 0), 1, job.outputs};
    Product<Factor<ROWS, true>, Factor<COLUMNS, true>> product = {
        {{job.a, job.rows, job.inputs}, int(blockIdx.x / across * ROWS)},
        {weights, int(blockIdx.x % across * COLUMNS)}};
    product.add(job.inputs);
    product.update([&](int, int column, Pair sum) {
        const Pair bias = biases.load(0, column);
        return Pair{sum.first + bias.first, sum.second + bias.second};
    });
    if (job.activation == SIN && job.extra) {
        const Matrix slopes = {job.extra, job.rows, job.outputs};
        product.update([&](int row, int column, Pair z) { return slopes.store(row, column, cosine(z)), z; });
    }
    if (job.activation == RELU) {
        product.update([](int, int, Pair z) { return Pair{z.first < 0 ? 0 : z.first, z.second < 0 ? 0 : z.second}; });
    } else if (job.activation != LINEAR) {
        product.update([&](int, int, Pair z) { return curve(job.activation, z); });
    }
    product.store({job.product, job.rows, job.outputs});
}

// From a layer's weights `b` and adjoints `a` to those of the layer before, which kept `extra` of its activation.
template <int ROWS, int COLUMNS>
__device__ __forceinline__ void backward(const Job& job) {
    const int across = (job.inputs + COLUMNS - 1) / COLUMNS;
    Product<Factor<ROWS, true>, Factor<COLUMNS, false>> product = {
        {{job.a, job.rows, job.outputs}, int(blockIdx.x / across * ROWS)},
        {{job.b, job.outputs, job.inputs}, int(blockIdx.x % across * COLUMNS)}};
    const Matrix kept = {job.extra, job.rows, job.inputs};
    // A small tile has the registers to load these while the product runs.
    Pair ahead[2 * product.ACROSS];
    const auto load = [&](int row, int column, Pair sum, int i) { return ahead[i] = kept.load(row, column), sum; };
    if (product.DOWN == 1) product.update(0, load);
    product.add(job.outputs);
#pragma unroll
    for (int down = 0; down < product.DOWN; ++down) {
        if (product.DOWN > 1) product.update(down, load);
        product.update(down, [&](int, int, Pair sum, int i) {
            return Pair{sum.first * slope(job.activation, ahead[i].first),
                        sum.second * slope(job.activation, ahead[i].second)};
        });
    }
    product.store({job.product, job.rows, job.inputs});
}

// From a layer's adjoints `a` and inputs `b` to the lanes of its gradient. Here a group is `DEPTH` rows.
template <int ROWS, int COLUMNS>
__device__ __forceinline__ void accumulate(const Job& job) {
    using Adjoints = Factor<ROWS, false>;
    const int across = (job.inputs + COLUMNS - 1) / COLUMNS, tiles = (job.outputs + ROWS - 1) / ROWS * across;
    const int tile = blockIdx.x % tiles, group = blockIdx.x / tiles, lane = (job.first_group + group) % job.lanes;
    Product<Adjoints, Factor<COLUMNS, false>> product = {{{job.a, job.rows, job.outputs}, tile / across * ROWS},
                                                         {{job.b, job.rows, job.inputs}, tile % across * COLUMNS}};
    const Matrix weights = {job.product + lane * (job.inputs + index(1)) * job.outputs, job.outputs, job.inputs};

    // Tiles side by side see the same adjoints, so the first `sharers` of them each sum a part of the biases.
    const int sharers = across >= 4 && ROWS == 128 ? 4 : 1, each = ROWS / sharers;
    const int side = tile % across * each + threadIdx.x, output = product.a.first + side;
    const bool has_bias = threadIdx.x < each && side < ROWS && output < job.outputs;
    real bias = 0;
    if (job.first_group + group >= job.lanes) {
        product.update([&](int row, int column, Pair) { return weights.load(row, column); });
        if (has_bias) bias = *weights.at(job.outputs, output);
    }
    product.add(group * DEPTH, job.lanes * DEPTH, job.rows, [&](const real* adjoints) {
        if (!has_bias) return;
        real sums[4] = {};
#pragma unroll
        for (int row = 0; row < DEPTH; ++row) sums[row % 4] += adjoints[Adjoints::offset(side, row)];
        bias += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    });
    product.store(weights);
    if (has_bias) *weights.at(job.outputs, output) = bias;
}

#define INSTANTIATE(name, tile, ROWS, COLUMNS)                                                           \
    extern "C" __global__ void __launch_bounds__(THREADS, ROWS == COLUMNS ? 1 : 3) name##tile(Job job) { \
        name<ROWS, COLUMNS>(job);                                                                        \
    }
