// Jets in registers, and their products on tensor cores.
//
// A block holds a slab of WIDTH neurons at a tile of POINTS points. That is a matrix with a row for each neuron, and a
// column for each channel of each point. A warp has 16 rows. A thread has two of them and, from each group of eight
// columns, two. All channels of a neuron at a point are thus in one thread, and activations need no exchange.

constexpr int COLUMNS = CHANNELS * POINTS, GROUPS = COLUMNS / 8, WARPS = WIDTH / 16, THREADS = 32 * WARPS;

__device__ __forceinline__ int warp() { return threadIdx.x / 32; }
__device__ __forceinline__ int lane() { return threadIdx.x % 32; }
// The first of this thread's two neurons, and of its two columns in each group.
__device__ __forceinline__ int own_neuron() { return threadIdx.x / 4 * 2; }
__device__ __forceinline__ int own_column() { return threadIdx.x % 4 * 2; }

// For each group: the first neuron at both columns, and then the second.
template <int COUNT>
struct Sums {
    float at[COUNT][4] = {};
};
using Jets = Sums<GROUPS>;
// The gradient of the weights between two slabs, of which the first DEPTH neurons are in use.
using WeightSums = Sums<DEPTH / 8>;

// A left operand whose rows are LENGTH long. In memory, each fragment of a warp is contiguous.
template <int LENGTH>
struct Left {
    static constexpr int STEPS = LENGTH / STEP, SIZE = STEPS * THREADS;
    Fragment steps[STEPS];

    // What is in global memory is read once, and would only push what is read often out of the first-level cache.
    __device__ __forceinline__ void load(const Fragment* from) {
        const uint4* own = reinterpret_cast<const uint4*>(from) + warp() * STEPS * 32 + lane();
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            const uint4 four = __ldcg(own + 32 * step);
            word* words = steps[step].words;
            words[0] = four.x, words[1] = four.y, words[2] = four.z, words[3] = four.w;
        }
    }

    __device__ __forceinline__ void store(Fragment* to) const {
        uint4* own = reinterpret_cast<uint4*>(to) + warp() * STEPS * 32 + lane();
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            const word* words = steps[step].words;
            own[32 * step] = {words[0], words[1], words[2], words[3]};
        }
    }
};
using Weights = Left<DEPTH>;
// Jets as a left operand, which is also the form in which they are put aside.
using Packed = Left<COLUMNS>;

// Jets are packed as the left operand of a product, as the right one, or to wait. In single precision those that wait
// keep all their digits, and those that are `ROUNDED` are a left operand that needs no rounding.
enum Purpose { LEFT, ROUNDED, RIGHT, WAITING };

// Which of a thread's two neurons a word of a fragment has, and which half of the fragment's columns.
__device__ constexpr int neuron_of(Purpose purpose, int index) { return purpose <= ROUNDED ? index % 2 : index / 2; }
__device__ constexpr int half_of(Purpose purpose, int index) { return purpose <= ROUNDED ? index / 2 : index % 2; }

// No number changes thread. In single precision that reorders the columns, but alike for both factors of a product.
template <Purpose PURPOSE>
__device__ __forceinline__ Packed pack(const Jets& jets) {
    Packed packed;
#pragma unroll
    for (int i = 0; i < 4 * Packed::STEPS; ++i) {
        const int step = i / 4, neuron = neuron_of(PURPOSE, i % 4), half = half_of(PURPOSE, i % 4);
        word& entry = packed.steps[step].words[i % 4];
        if constexpr (PRODUCTS == F16) {
            entry = half_operands(jets.at[2 * step + half][2 * neuron], jets.at[2 * step + half][2 * neuron + 1]);
        } else {
            const float value = jets.at[step][2 * neuron + half];
            entry = PURPOSE == LEFT || PURPOSE == RIGHT ? single_operand(value) : __float_as_uint(value);
        }
    }
    return packed;
}

template <Purpose PURPOSE>
__device__ __forceinline__ Jets unpack(const Packed& packed) {
    Jets jets;
#pragma unroll
    for (int i = 0; i < 4 * Packed::STEPS; ++i) {
        const int step = i / 4, neuron = neuron_of(PURPOSE, i % 4), half = half_of(PURPOSE, i % 4);
        const word entry = packed.steps[step].words[i % 4];
        if constexpr (PRODUCTS == F16) {
            widen_halves(entry, jets.at[2 * step + half][2 * neuron], jets.at[2 * step + half][2 * neuron + 1]);
        } else {
            jets.at[step][2 * neuron + half] = __uint_as_float(entry);
        }
    }
    return jets;
}

// A right operand in shared memory. The sum is cut into slices of 16 bytes, and a slice holds those of every column
// in turn. One column of padding puts neighbouring slices in different banks.
struct __align__(128) Right {
    static constexpr int PER_SLICE = STEP / 2, JET_PITCH = 4 * (COLUMNS + 1), NEURON_PITCH = 4 * (WIDTH + 1);
    static constexpr int JET_WORDS = WIDTH / PER_SLICE * JET_PITCH, NEURON_WORDS = COLUMNS / PER_SLICE * NEURON_PITCH;
    word words[JET_WORDS > NEURON_WORDS ? JET_WORDS : NEURON_WORDS];

    // Where this thread's two neurons are in the column `i` of its own, for a sum over the neurons.
    __device__ static __forceinline__ int place(int i) {
        const int slice = own_neuron() / PER_SLICE, within = own_neuron() % PER_SLICE * 4 / PER_SLICE;
        return slice * JET_PITCH + 4 * own_column() + within + i / 2 * 32 + i % 2 * 4;
    }

    __device__ __forceinline__ void store(const Jets& jets) {
#pragma unroll
        for (int i = 0; i < 2 * GROUPS; ++i) {
            const float first = jets.at[i / 2][i % 2], second = jets.at[i / 2][2 + i % 2];
            if constexpr (PRODUCTS == F16) words[place(i)] = half_operands(first, second);
            else *reinterpret_cast<uint2*>(words + place(i)) = {single_operand(first), single_operand(second)};
        }
    }

    // What this thread stored, as a left operand.
    __device__ __forceinline__ Packed load() const {
        Jets jets;
#pragma unroll
        for (int i = 0; i < 2 * GROUPS; ++i) {
            float &first = jets.at[i / 2][i % 2], &second = jets.at[i / 2][2 + i % 2];
            if constexpr (PRODUCTS == F16) {
                widen_halves(words[place(i)], first, second);
            } else {
                const uint2 pair = *reinterpret_cast<const uint2*>(words + place(i));
                first = __uint_as_float(pair.x), second = __uint_as_float(pair.y);
            }
        }
        return pack<ROUNDED>(jets);
    }

    // An order of the fragments in which all channels of some points are together, so that few need registers at once.
    __device__ static constexpr int by_points(int i) {
        return Packed::STEPS % CHANNELS ? i : i % CHANNELS * (Packed::STEPS / CHANNELS) + i / CHANNELS;
    }

    // For a sum over the columns, or to wait. Of each 16 neurons, the even ones come first.
    __device__ __forceinline__ void store_transposed(const Packed& packed) {
        const Lines<NEURON_PITCH> lines(words + 64 * warp());
#pragma unroll
        for (int i = 0; i < Packed::STEPS; ++i) lines.store(by_points(i), packed.steps[by_points(i)].words);
    }

    __device__ __forceinline__ Packed load_transposed() {
        const Lines<NEURON_PITCH> lines(words + 64 * warp());
        Packed packed;
#pragma unroll
        for (int i = 0; i < Packed::STEPS; ++i) lines.load(by_points(i), packed.steps[by_points(i)].words);
        return packed;
    }
};

// What a tensor core cuts off a number of single precision.
__device__ __forceinline__ word remainder_of(word operand) {
    return __float_as_uint(__uint_as_float(operand) - __uint_as_float(operand & 0xffffe000));
}

// Sets `sums` to a product, or ADDS that to them. The work `meanwhile` must leave them and both factors alone.
template <bool ADDS, int PITCH, int COUNT, int STEPS, class Work>
__device__ __forceinline__ void multiply(Sums<COUNT>& sums, Fragment (&left)[STEPS], const Right& right, Work meanwhile) {
    if constexpr (WARPGROUPS) {
        multiply_in_warpgroup<ADDS, PITCH>(sums.at, left, right.words, meanwhile);
    } else {
        meanwhile();
        if (!ADDS) sums = {};
#pragma unroll
        for (int step = 0; step < STEPS; ++step) {
            Fragment rest;
#pragma unroll
            for (int i = 0; i < 4; ++i) rest.words[i] = remainder_of(left[step].words[i]);
#pragma unroll
            for (int group = 0; group < COUNT; ++group) {
                const word* own = right.words + 2 * step * PITCH + 32 * group + lane();
                // Three products of halves of the digits make one in full single precision.
                if constexpr (PRODUCTS == FULL) {
                    multiply_in_warp(sums.at[group], rest, own[0], own[PITCH]);
                    multiply_in_warp(sums.at[group], left[step], remainder_of(own[0]), remainder_of(own[PITCH]));
                }
                multiply_in_warp(sums.at[group], left[step], own[0], own[PITCH]);
            }
        }
    }
}

struct Nothing {
    __device__ void operator()() const {}
};

// Sends the jets that `right` holds through `weights`.
template <bool ADDS, class Work = Nothing>
__device__ __forceinline__ void product(Jets& sums, Weights& weights, const Right& right, Work meanwhile = {}) {
    multiply<ADDS, Right::JET_PITCH>(sums, weights.steps, right, meanwhile);
}

// The gradient of the weights, from the adjoints of what they give and, transposed in `right`, what they take.
template <bool ADDS, class Work = Nothing>
__device__ __forceinline__ void outer_product(WeightSums& sums, Packed& adjoints, const Right& right, Work meanwhile = {}) {
    multiply<ADDS, Right::NEURON_PITCH>(sums, adjoints.steps, right, meanwhile);
}

// Adds to a block's copy of the gradient of such weights.
__device__ __forceinline__ void add_to_square(float* square, const WeightSums& sums) {
    float4* own = reinterpret_cast<float4*>(square) + warp() * (DEPTH / 8) * 32 + lane();
#pragma unroll
    for (int group = 0; group < DEPTH / 8; ++group) add_to_own(own + 32 * group, sums.at[group]);
}

