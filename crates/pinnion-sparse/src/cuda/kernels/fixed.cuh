// LU with fixed pivots. A block factors, solves, checks and refines one system without leaving its workspace.

// A list of steps, each of WIDTH operations that do not depend on each other. See schedule.rs.
struct Program {
    const void* operations;
    unsigned long long steps;
};

// Mirrors `Arguments` in fixed.rs.
struct Fixed {
    const unsigned* entry_slots;
    const unsigned* pivot_columns;
    const double* weights;
    Program eliminate, forward, backward;
    double alarm;
    unsigned long long slots;
};

// The first WIDTH threads do the work. They fetch operations LOOK_AHEAD steps early, because a step takes less time
// than a read from the second-level cache.
template <typename Operation, typename Apply> __device__ void run(const Program& program, Apply apply) {
    const bool works = threadIdx.x < WIDTH;
    const Operation* next = static_cast<const Operation*>(program.operations) + threadIdx.x;
    Operation queue[LOOK_AHEAD] = {};
    for (int k = 0; k < LOOK_AHEAD; k++, next += WIDTH)
        if (works) queue[k] = __ldg(next);
    __syncthreads();
    for (unsigned step = 0; step < program.steps; step += LOOK_AHEAD) {
#pragma unroll
        for (int k = 0; k < LOOK_AHEAD; k++, next += WIDTH) {
            if (works) {
                const Operation operation = queue[k];
                queue[k] = __ldg(next);
                if (operation.x != decltype(operation.x)(~0u)) apply(operation);
            }
            __syncthreads();
        }
    }
}

template <typename Operation> __device__ void solve_fixed(const Job& job, const Fixed& plan, double* workspace) {
    // The right-hand side and the probe go through the factors together.
    double2* y = reinterpret_cast<double2*>(workspace);
    double* row_sizes = workspace + 2ull * job.size;
    double* slots = row_sizes + job.size;
    Block team;
    const auto substitute = [&](Operation link) {
        const double factor = slots[link.y] * slots[link.z];
        const double2 from = y[link.z], to = y[link.x];
        y[link.x] = make_double2(to.x - factor * from.x, to.y - factor * from.y);
    };

    for (unsigned long long system = blockIdx.x; system < job.count; system += gridDim.x) {
        const double *values = job.values + system * job.entries, *b = job.b + system * job.size;
        double* x = job.x + system * job.size;

        for (unsigned slot = threadIdx.x; slot < plan.slots; slot += blockDim.x) slots[slot] = 0;
        team.sync();
#pragma unroll 4
        for (unsigned k = threadIdx.x; k < job.entries; k += blockDim.x)
            slots[__ldg(plan.entry_slots + k)] = __ldg(values + k);
        each_row(job, team, [&](unsigned row) {
            double size = 0;
#pragma unroll 4
            for (unsigned k = __ldg(job.offsets + row), end = __ldg(job.offsets + row + 1); k < end; k++)
                size += fabs(__ldg(values + k)) * __ldg(plan.weights + __ldg(job.columns + k));
            row_sizes[row] = size;
            y[row] = make_double2(__ldg(b + row), size * probe(row));
        });
        run<Operation>(plan.eliminate, [&](Operation update) {
            slots[update.x] -= slots[update.y] * (1 / slots[update.w]) * slots[update.z];
        });
        each_row(job, team, [&](unsigned row) { slots[row] = 1 / slots[row]; });

        // The growth of the probe and the size of its answer, as in `FixedLu::replay`.
        double risk[2] = {1, 0};
        unsigned passes = 0;
        const double error = refine(job, [&](unsigned pass) {
            passes++;
            run<Operation>(plan.forward, substitute);
            if (pass == 0)
                each_row(job, team, [&](unsigned row) { risk[0] = peak(risk[0], y[row].y / row_sizes[row]); });
            run<Operation>(plan.backward, substitute);
            each_row(job, team, [&](unsigned row) {
                const unsigned column = __ldg(plan.pivot_columns + row);
                x[column] = (pass == 0 ? 0 : x[column]) + y[row].x * slots[row];
                if (pass == 0) risk[1] = peak(risk[1], y[row].y * slots[row] / __ldg(plan.weights + column));
            });
            team.reduce<0>(risk);

            Accuracy accuracy;
            each_row(job, team, [&](unsigned row) {
                double product = 0, sum = 0;
#pragma unroll 4
                for (unsigned k = __ldg(job.offsets + row), end = __ldg(job.offsets + row + 1); k < end; k++) {
                    const double value = __ldg(values + k);
                    product += value * x[__ldg(job.columns + k)];
                    sum += fabs(value);
                }
                const double r = b[row] - product;
                y[row] = make_double2(r, 0);
                accuracy.add_row(sum, row_sizes[row], b[row], x[row], x[row] / __ldg(plan.weights + row), r);
            });
            team.reduce<0>(accuracy.norms);
            return accuracy;
        });
        if (threadIdx.x == 0) job.outcomes[system] = make_double2(risk[0] * risk[1] < plan.alarm ? error : -1, passes);
    }
}

extern "C" __global__ void __launch_bounds__(FIXED_THREADS, 3) fixed_in_shared(Job job, Fixed plan) {
    solve_fixed<ushort4>(job, plan, shared_workspace);
}

extern "C" __global__ void __launch_bounds__(FIXED_THREADS, 2) fixed_in_global(Job job, Fixed plan) {
    solve_fixed<uint4>(job, plan, job.scratch + blockIdx.x * job.workspace);
}
