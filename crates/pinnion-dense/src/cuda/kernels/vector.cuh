// The kernels that have no matrix product.

// From outputs `a` and targets `b` to the last adjoints, with the squared errors added to the lanes in `extra`.
extern "C" __global__ void __launch_bounds__(THREADS) compare(Job job, real share) {
    __shared__ real warps[THREADS / 32];
    real* lane = job.extra + (job.first_group + blockIdx.x) % job.lanes;
    real total = threadIdx.x == 0 && job.first_group + blockIdx.x >= job.lanes ? *lane : 0;
    for (int first = blockIdx.x * GROUP; first < job.rows; first += job.lanes * GROUP) {
        const index end = (index)min(first + GROUP, job.rows) * job.outputs;
        real sum = 0;
        for (index i = (index)first * job.outputs + threadIdx.x; i < end; i += THREADS) {
            const real error = job.a[i] - job.b[i];
            job.product[i] = error * share * slope(job.activation, job.activation == SIN ? job.product[i] : job.a[i]);
            sum += error * error;
        }
        for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
        if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
        __syncthreads();
        if (threadIdx.x == 0) {
            for (int warp = 1; warp < THREADS / 32; ++warp) sum += warps[warp];
            total += sum;
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) *lane = total;
}

// A block sums 32 entries, with the lanes dealt out to its warps.
extern "C" __global__ void __launch_bounds__(THREADS)
sum_lanes(const real* lanes, int count, index length, real* total) {
    __shared__ real warps[THREADS];
    const index entry = blockIdx.x * index(32) + threadIdx.x % 32;
    real sum = 0;
    if (entry < length) {
#pragma unroll 8
        for (int lane = threadIdx.x / 32; lane < count; lane += THREADS / 32) sum += lanes[lane * length + entry];
    }
    warps[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x >= 32 || entry >= length) return;
    for (int other = threadIdx.x + 32; other < THREADS; other += 32) sum += warps[other];
    total[entry] = sum;
}

extern "C" __global__ void add_scaled(real factor, const real* terms, index length, real* sums) {
    const index i = blockIdx.x * index(THREADS) + threadIdx.x;
    if (i < length) sums[i] += factor * terms[i];
}

struct AdamStep {
    real mean_decay, square_decay, epsilon, rate, shrink;
};

extern "C" __global__ void adam(AdamStep step, const real* grads, index length, Pair* moments, real* params) {
    const index i = blockIdx.x * index(THREADS) + threadIdx.x;
    if (i >= length) return;
    const real grad = grads[i], mean = grad + step.mean_decay * (moments[i].first - grad);
    const real square = grad * grad + step.square_decay * (moments[i].second - grad * grad);
    moments[i] = {mean, square};
    params[i] -= step.rate * mean / (sqrt(square) + step.epsilon) + step.shrink * params[i];
}
