// A network of one slab to a layer: a block takes a tile forward, through its term and back.

// The way back needs each layer's jets. The first's are made again, and the last's stay in registers. Of the rest, the
// latest NEAR wait in shared memory and the earlier FAR in global memory.
constexpr int FAR = LAYERS > 2 ? LAYERS - 2 - NEAR : 0;

// Whether a layer's adjoints can stay in registers until its gradient needs them. If not, they are read again from their
// operand, and the next are stored during that gradient's product.
constexpr bool HOLDS_ADJOINTS = COLUMNS / 2 + DEPTH / 2 + 4 * (Weights::STEPS + Packed::STEPS) <= 192;

struct Whole {
    Right right;
    // On the way back, activations take the place of the jets that waited.
    Right near[NEAR > 0 ? NEAR : 1];
    Head head;
    __align__(16) float inputs[INPUTS * COLUMNS];
    __align__(16) float thin[THIN];
    float numbers[NUMBERS];
    float record[RECORD];

    __device__ __forceinline__ Right& place_of(int layer) { return near[max(layer - 1 - FAR, 0)]; }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) whole(const Pass pass) {
    Whole& shared = shared_memory<Whole>();
#pragma unroll 2
    for (int i = threadIdx.x; i < THIN / 4; i += THREADS) {
        reinterpret_cast<float4*>(shared.thin)[i] = reinterpret_cast<const float4*>(pass.thin)[i];
    }
#pragma unroll 1
    for (int i = threadIdx.x; i < NUMBERS; i += THREADS) shared.numbers[i] = pass.numbers[i];
    const Tiles tiles(pass);
    const float *thin = shared.thin, *numbers = shared.numbers;
    float* gradient = pass.own_thin_gradient();
    const auto far = [&](int layer) { return pass.aside + (blockIdx.x * FAR + layer - 1) * Packed::SIZE; };
    const auto put_aside = [&](int layer, const Jets& z) {
        if (FAR > 0 && layer <= FAR) pack<WAITING>(z).store(far(layer));
        else shared.place_of(layer).store_transposed(pack<WAITING>(z));
    };
    const auto recall = [&](int layer) {
        if (layer == 0) return first_layer(thin, shared.inputs);
        Packed packed;
        if (FAR > 0 && layer <= FAR) packed.load(far(layer));
        else packed = shared.place_of(layer).load_transposed();
        return unpack<WAITING>(packed);
    };

    // A tile's record is loaded while the one before it is worked on.
    float coming[(RECORD + THREADS - 1) / THREADS] = {};
    const auto each_coming = [&](auto work) {
#pragma unroll
        for (int i = 0; i * THREADS < RECORD; ++i) {
            if (i * THREADS + threadIdx.x < RECORD) work(coming[i], i * THREADS + threadIdx.x);
        }
    };
    const auto fetch = [&](int tile) {
        if (tile < tiles.count) each_coming([&](float& entry, int index) { entry = tiles.record(tile)[index]; });
    };

    fetch(blockIdx.x);
#pragma unroll 1
    for (int tile = blockIdx.x; tile < tiles.count; tile += gridDim.x) {
        each_coming([&](float entry, int index) { shared.record[index] = entry; });
        fetch(tile + gridDim.x);
        __syncthreads();
        enter(shared.record, numbers, shared.inputs);
        __syncthreads();

        Jets z = first_layer(thin, shared.inputs);
#pragma unroll 1
        for (int layer = 1; layer < LAYERS; ++layer) {
            Weights weights;
            weights.load(pass.forward(layer - 1));
            if (layer > 1) put_aside(layer - 1, z);
            const Jets activated = activate(layer - 1, z, numbers).values;
            if (layer > 1) __syncthreads();
            shared.right.store(activated);
            publish();
            float2 bias;
            product<false>(z, weights, shared.right, [&] { bias = biases(thin, layer); });
            add_biases(z, bias);
        }

        const Activated last = activate(LAYERS - 1, z, numbers);
        shared.head.project(last.values, thin, true);
        __syncthreads();
        if (warp() == 0) shared.head.run_term(pass, shared.record, tiles.scale, numbers, thin, gradient);
        __syncthreads();
        Jets adjoints = shared.head.turn_back(last.values, thin, gradient);
        pull_back(last.slopes, numbers, adjoints);

        const auto hand_down = [&](int layer) {
            add_bias_gradient(gradient, layer, adjoints);
            if (layer > 0) shared.right.store(adjoints);
            else finish_first_layer(pass, gradient, shared.inputs, adjoints);
        };
        if (!HOLDS_ADJOINTS) hand_down(LAYERS - 1);
        WeightSums sums;
#pragma unroll 1
        for (int layer = LAYERS - 1; layer > 0; --layer) {
            Weights weights;
            weights.load(pass.backward(layer - 1));
            if (HOLDS_ADJOINTS) hand_down(layer);
            Packed given = pack<LEFT>(adjoints);
            publish();
            // The last gradient leaves during this product, since a multiprocessor writes only 32 bytes in a cycle.
            product<false>(adjoints, weights, shared.right, [&] {
                if (layer < LAYERS - 1) add_to_square(pass.square_gradient(blockIdx.x, layer), sums);
            });

            const Activated taken = activate(layer - 1, recall(layer - 1), numbers);
            pull_back(taken.slopes, numbers, adjoints);
            shared.place_of(layer - 1).store_transposed(pack<RIGHT>(taken.values));
            if (!HOLDS_ADJOINTS) given = shared.right.load();
            publish();
            outer_product<false>(sums, given, shared.place_of(layer - 1), [&] {
                if (!HOLDS_ADJOINTS) hand_down(layer - 1);
            });
        }
        if (LAYERS > 1) add_to_square(pass.square_gradient(blockIdx.x, 0), sums);
        if (HOLDS_ADJOINTS) hand_down(0);
    }
}

