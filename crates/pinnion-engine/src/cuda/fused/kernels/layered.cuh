// A network of several slabs to a layer. In one launch a block takes a tile forward and back, slab by slab, and a second
// launch finds the gradient of the weights between layers.
//
// Each layer keeps its jets before the activation in global memory, and each but the first their adjoints too. In the
// first launch, the thread that stores them is the one that loads them again.

constexpr int LAST = LAYERS - 1;
// Whether shared memory holds all of a layer as an operand, or each product needs its slab stored again.
constexpr bool HOLDS_LAYER = SLABS == 2;

struct Layered {
    Right right[2];
    Head head;
    __align__(16) float inputs[INPUTS * COLUMNS];
};

// What one tile has in global memory.
struct Kept {
    Fragment* first;

    __device__ Kept(const Pass& pass, int tile) : first(pass.aside + size_t(tile) * (LAYERS + LAST) * SLABS * Packed::SIZE) {}

    __device__ Fragment* jets(int layer, int slab) const { return first + (layer * SLABS + slab) * Packed::SIZE; }
    __device__ Fragment* adjoints(int layer, int slab) const { return jets(LAST + layer, slab); }
};

// The first layer is never rounded before its activation. So in half precision it keeps its activations, and is made again.
__device__ constexpr bool is_remade(int layer) { return PRODUCTS == F16 && layer == 0; }

__device__ __forceinline__ Jets activations(int layer, const Packed& kept, const float* numbers) {
    return is_remade(layer) ? unpack<WAITING>(kept) : activate(layer, unpack<WAITING>(kept), numbers).values;
}

// A tile on its way. What it needs `next` is fetched during the product before.
struct Sweep : Kept {
    const Pass& pass;
    Layered& shared = shared_memory<Layered>();
    Packed next;
    int turn = 0;

    __device__ Sweep(const Pass& pass, int tile) : Kept(pass, tile), pass(pass) {}

    __device__ const float* thin(int slab) const { return pass.thin + slab * WIDTH; }
    __device__ float* gradient(int slab) const { return pass.own_thin_gradient() + slab * WIDTH; }
    __device__ static bool stores_operands(int to) { return to == 0 || !HOLDS_LAYER; }

    // The slab `to` of a product: the sum over `from` of the weights at `square(from)` times `operand()`. During each
    // term it fetches what is at `coming(from)`, unless that is null.
    template <class Square, class Operand, class Coming>
    __device__ __forceinline__ Jets sum(int to, Square square, Operand operand, Coming coming) {
        Jets sums;
#pragma unroll 1
        for (int from = 0; from < SLABS; ++from, turn ^= 1) {
            Weights weights;
            weights.load(square(from));
            // With two operands in turn, nobody writes the one that a slower warp still reads.
            if (stores_operands(to)) {
                const Jets jets = operand();
                if (HOLDS_LAYER && from == 0) __syncthreads();
                shared.right[turn].store(jets);
                publish();
            }
            product<true>(sums, weights, shared.right[turn], [&] {
                if (const Fragment* wanted = coming(from)) next.load(wanted);
            });
        }
        return sums;
    }

    __device__ __forceinline__ void keep(int layer, int slab, const Jets& z) {
        pack<WAITING>(is_remade(layer) ? activate(0, z, pass.numbers).values : z).store(jets(layer, slab));
        if (layer == LAST) shared.head.project(activate(LAST, z, pass.numbers).values, thin(slab), slab == 0);
    }

    __device__ __forceinline__ void begin(const float* record) {
        __syncthreads();
        enter(record, pass.numbers, shared.inputs);
        __syncthreads();
#pragma unroll 1
        for (int slab = 0; slab < SLABS; ++slab) keep(0, slab, first_layer(thin(slab), shared.inputs));
        next.load(jets(0, 0));
    }

    __device__ __forceinline__ void forward(int layer, int to) {
        const auto square = [&](int from) { return pass.forward(Pass::square(layer, to, from)); };
        const auto operand = [&] { return activations(layer - 1, next, pass.numbers); };
        const float2 bias = biases(thin(to), layer);
        Jets z = sum(to, square, operand, [&](int from) -> const Fragment* {
            if (from + 1 < SLABS) return stores_operands(to) ? jets(layer - 1, from + 1) : nullptr;
            return to + 1 == SLABS ? jets(layer, 0) : HOLDS_LAYER ? nullptr : jets(layer - 1, 0);
        });
        add_biases(z, bias);
        keep(layer, to, z);
    }

    __device__ __forceinline__ Activated recall(int layer, int slab) const {
        return activate(layer, is_remade(layer) ? first_layer(thin(slab), shared.inputs) : unpack<WAITING>(next), pass.numbers);
    }

    // From the adjoints of a slab's activations, as far as the product before it.
    __device__ __forceinline__ void retreat(int layer, int slab, const Jets& slopes, Jets& own, const Fragment* coming) {
        pull_back(slopes, pass.numbers, own);
        if (coming) next.load(coming);
        else next = {};
        add_bias_gradient(gradient(slab), layer, own);
        if (layer == 0) finish_first_layer(pass, gradient(slab), shared.inputs, own);
        else pack<LEFT>(own).store(adjoints(layer, slab));
    }

    __device__ __forceinline__ void turn_back(int slab) {
        const Activated last = recall(LAST, slab);
        Jets own = shared.head.turn_back(last.values, thin(slab), gradient(slab));
        retreat(LAST, slab, last.slopes, own, slab + 1 < SLABS ? jets(LAST, slab + 1) : LAST ? adjoints(LAST, 0) : nullptr);
    }

    __device__ __forceinline__ void backward(int layer, int to) {
        const auto square = [&](int from) { return pass.backward(Pass::square(layer, from, to)); };
        Jets own = sum(to, square, [&] { return unpack<LEFT>(next); }, [&](int from) -> const Fragment* {
            return from + 1 == SLABS ? jets(layer - 1, to) : stores_operands(to) ? adjoints(layer, from + 1) : nullptr;
        });
        const int source = to + 1 == SLABS ? layer - 1 : HOLDS_LAYER ? 0 : layer;
        retreat(layer - 1, to, recall(layer - 1, to).slopes, own, source > 0 ? adjoints(source, 0) : nullptr);
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) sweep(const Pass pass) {
    const Tiles tiles(pass);
#pragma unroll 1
    for (int tile = blockIdx.x; tile < tiles.count; tile += gridDim.x) {
        Sweep sweep(pass, tile);
        sweep.begin(tiles.record(tile));
#pragma unroll 1
        for (int unit = SLABS; unit < LAYERS * SLABS; ++unit) sweep.forward(unit / SLABS, unit % SLABS);
        __syncthreads();
        if (warp() == 0) {
            sweep.shared.head.run_term(pass, tiles.record(tile), tiles.scale, pass.numbers, pass.thin, sweep.gradient(0));
        }
        __syncthreads();
#pragma unroll 1
        for (int slab = 0; slab < SLABS; ++slab) sweep.turn_back(slab);
#pragma unroll 1
        for (int unit = 0; unit < LAST * SLABS; ++unit) sweep.backward(LAST - unit / SLABS, unit % SLABS);
    }
}

// A block keeps to one pair of slabs, and to one split of the tiles, as in a split-K product.
extern "C" __global__ void __launch_bounds__(THREADS, BLOCKS) weigh(const Pass pass) {
    constexpr int PAIRS = SLABS * SLABS, SQUARES = LAST > 0 ? LAST * PAIRS : 1;
    const int split = blockIdx.x / SQUARES, splits = gridDim.x / SQUARES, square = blockIdx.x % SQUARES;
    const int layer = square / PAIRS + 1, to = square / SLABS % SLABS, from = square % SLABS;
    // The latest tiles come first, while the cache still has them.
    int tile = Tiles(pass).count - 1 - split;
    if (tile < 0) return;
    Right* right = shared_memory<Layered>().right;
    WeightSums sums;
    Packed next;
    next.load(Kept(pass, tile).jets(layer - 1, from));
#pragma unroll 1
    for (int turn = 0; tile >= 0; tile -= splits, turn ^= 1) {
        Packed adjoints;
        adjoints.load(Kept(pass, tile).adjoints(layer, to));
        right[turn].store_transposed(pack<RIGHT>(activations(layer - 1, next, pass.numbers)));
        publish();
        outer_product<true>(sums, adjoints, right[turn], [&] { next.load(Kept(pass, max(tile - splits, 0)).jets(layer - 1, from)); });
    }
    add_to_square(pass.square_gradient(split, square), sums);
}

