// The end of a step: sums the copies of the gradient, moves the parameters, and lays the weights out for the next.

struct Planned {
    unsigned loss;
    float rate;
};

// Copies of a range of the gradient, which the update leaves at zero.
struct Copies {
    float4* first;
    // In fours, as is the length.
    unsigned start, length;
    unsigned count;
    // How many threads share the sum over the copies: a power of two, at least four. So many blocks cover them.
    unsigned sharers, blocks;
};

struct Update {
    const Clock* now;
    Clock* next;
    const Planned* plan;
    float* losses;
    // The parameters, then the average gradient or the velocity, and then the average square.
    float* state;
    // For each slot, where its weight goes among the operands, and where in their transposes. Or THIN, or UNUSED.
    const uint2* places;
    word* operands;
    Copies thin, squares;
    unsigned slots, loss_slot;
};

constexpr unsigned UNUSED = ~0u, THIN = UNUSED - 1;

// The scale is halved, and the step taken again, until nothing overflows. Now and then it tries twice as much.
constexpr float LEAST_SCALE = 0x1p-20f, GREATEST_SCALE = 0x1p60f;
constexpr unsigned STEPS_PER_DOUBLING = 256;

__device__ Clock after(Clock clock, const Planned* plan) {
    if (clock.is_idle()) return clock;
    if (clock.spoiled) {
        if (PRODUCTS == F16 && clock.scale > LEAST_SCALE) clock.scale /= 2;
        else clock.end = clock.step;
        clock.spoiled = 0;
        return clock;
    }
    ++clock.step, ++clock.taken;
    if (PRODUCTS == F16 && clock.taken % STEPS_PER_DOUBLING == 0 && clock.scale < GREATEST_SCALE) clock.scale *= 2;
    clock.sound_scale = clock.scale;
    if (!clock.is_idle()) clock.loss = plan[clock.step].loss, clock.rate = plan[clock.step].rate;
    return clock;
}

__device__ __forceinline__ void place(const Update& update, uint2 places, float weight) {
    if (places.x >= THIN) return;
    if (PRODUCTS == F16) {
        unsigned short* halves = reinterpret_cast<unsigned short*>(update.operands);
        halves[places.x] = halves[places.y] = half_operands(weight, 0);
    } else {
        update.operands[places.x] = update.operands[places.y] = single_operand(weight);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) place_all(const Update update) {
    const unsigned slot = blockIdx.x * THREADS + threadIdx.x;
    if (slot < update.slots) place(update, update.places[slot], update.state[slot]);
}

// A parameter, with what the optimiser remembers of it.
struct Slot {
    uint2 places = {UNUSED, UNUSED};
    float weight = 0, mean = 0, mean_square = 0;

    __device__ __forceinline__ void load(const Update& update, unsigned slot) {
        const float* state = update.state + slot;
        places = update.places[slot], weight = state[0], mean = state[update.slots];
        mean_square = state[2 * update.slots];
    }

    __device__ __forceinline__ void move(const Clock& clock, float slope) {
        if (clock.momentum >= 0) {
            mean = clock.momentum * mean + slope;
            weight -= clock.rate * mean;
            return;
        }
        const auto filled = [&](float share) { return -expm1f((clock.taken + 1) * log1pf(-share)); };
        mean += FIRST_SHARE * (slope - mean);
        mean_square += SECOND_SHARE * (slope * slope - mean_square);
        weight -= clock.rate * mean / (filled(FIRST_SHARE) * (sqrtf(mean_square / filled(SECOND_SHARE)) + EPSILON));
    }

    __device__ __forceinline__ void store(const Update& update, unsigned slot) const {
        float* state = update.state + slot;
        state[0] = weight, state[update.slots] = mean, state[2 * update.slots] = mean_square;
        place(update, places, weight);
    }
};

// Sums every `sharers`th copy of four slots from the copy `first` on, and clears them.
__device__ __forceinline__ float4 collect(const Copies& copies, unsigned four, unsigned first) {
    const auto at = [&](unsigned copy) { return copies.first + size_t(copy) * copies.length + four; };
    float4 sum = {};
#pragma unroll 1
    for (unsigned copy = first; copy < copies.count; copy += BATCH * copies.sharers) {
        // Past the end it loads the first again, since with a branch each load would wait for the one before.
        float4 loaded[BATCH];
#pragma unroll
        for (unsigned i = 0, next = copy; i < BATCH; ++i, next += copies.sharers) {
            loaded[i] = *at(next < copies.count ? next : copy);
        }
#pragma unroll
        for (unsigned i = 0, next = copy; i < BATCH; ++i, next += copies.sharers) {
            const float share = next < copies.count;
            sum.x += share * loaded[i].x, sum.y += share * loaded[i].y;
            sum.z += share * loaded[i].z, sum.w += share * loaded[i].w;
        }
    }
#pragma unroll 1
    for (unsigned copy = first; copy < copies.count; copy += copies.sharers) *at(copy) = {};
    return sum;
}

extern "C" __global__ void __launch_bounds__(THREADS, 4) update(const Update update) {
    __shared__ float4 parts[THREADS];
    const Clock clock = *update.now;
    const bool is_thin = blockIdx.x < update.thin.blocks;
    const Copies copies = is_thin ? update.thin : update.squares;
    const unsigned span = THREADS / copies.sharers, first = (blockIdx.x - (is_thin ? 0 : update.thin.blocks)) * span;
    const unsigned four = first + threadIdx.x % span, own = 4 * (copies.start + first) + threadIdx.x;
    const bool has_slot = threadIdx.x < 4 * span && first + threadIdx.x / 4 < copies.length;
    Slot slot;
    if (has_slot) slot.load(update, own);
    parts[threadIdx.x] = four < copies.length ? collect(copies, four, threadIdx.x / span) : float4{};
    __syncthreads();

    if (blockIdx.x == 0 && threadIdx.x == THREADS - 1) *update.next = after(clock, update.plan);
    if (!has_slot || clock.is_idle() || clock.spoiled) return;
    float total = 0;
#pragma unroll 8
    for (unsigned part = 0; part < copies.sharers; ++part) {
        total += reinterpret_cast<float*>(parts + part * span)[threadIdx.x];
    }
    if (own == update.loss_slot) update.losses[clock.step] = total;
    if (slot.places.x == UNUSED) return;
    slot.move(clock, total / clock.scale);
    slot.store(update, own);
}
