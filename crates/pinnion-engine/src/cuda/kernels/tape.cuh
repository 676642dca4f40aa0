// The interpreter of residual tapes. They arrive as data, so that no change to an equation's numbers compiles anything.

// The value or the slope at `x` of a table of `count` knots followed by as many values.
__device__ __noinline__ real look_up(const real* knots, int count, real x, bool slope) {
    const real* values = knots + count;
    const real inside = x < knots[0] ? knots[0] : x > knots[count - 1] ? knots[count - 1] : x;
    int left = 0, right = count - 1;
    while (right - left > 1) {
        const int middle = (left + right) / 2;
        if (knots[middle] <= inside) left = middle; else right = middle;
    }
    const real gradient = (values[right] - values[left]) / (knots[right] - knots[left]);
    if (slope) return inside == x ? gradient : 0;
    return values[left] + gradient * (inside - knots[left]);
}

__device__ __forceinline__ real step_value(const Pass& pass, const Tile& tile, const Step& step, int point) {
    const real* cell = tile.cells_of(point);
    switch (step.operation) {
        case NUMBER: return pass.numbers[step.a];
        case COLUMN: return tile.columns[step.a * tile.column_length + point];
        case PARAMETER: return pass.parameters[step.a];
        case COTANGENT: return pass.mode == PULLBACK ? tile.factors[tile.one_row ? 0 : point] : 1;
        case SELECT: return cell[cell[step.a] != 0 ? step.b : step.c];
        case CURVE:
        case CURVE_SLOPE: return look_up(pass.numbers + step.b, step.c, cell[step.a], step.operation == CURVE_SLOPE);
        default: return function(step.operation, cell[step.a], cell[step.b]);
    }
}

// The steps of a stage read only what earlier stages wrote, so all run at once.
__device__ __forceinline__ void run_stage(const Pass& pass, const Tile& tile, const int* bounds) {
    const Step* steps = pass.table<Step>(bounds[0]);
    tile.each(pass.table<Step>(bounds[1]) - steps, [&](int index, int point) {
        const Step step = steps[index];
        tile.cells_of(point)[step.target] = step_value(pass, tile, step, point);
    });
    __syncthreads();
}
