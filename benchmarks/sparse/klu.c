// Times KLU's refactor and solve, with its default settings, and prints a line of JSON.
//
//     klu MATRIX SYSTEMS
//
// MATRIX is what compare.py writes: the size and the number of entries, then compressed columns, in binary. The
// systems are made as in the crate's benchmark: rows rescaled by up to 10%, columns by up to 1%.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <suitesparse/klu.h>
#include <time.h>

enum { MAX_RUNS = 10000 };

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "klu: %s\n", what);
        exit(1);
    }
}

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    require(memory != NULL, "out of memory");
    return memory;
}

static void *read_array(FILE *file, size_t count, size_t size) {
    void *array = allocate(count, size);
    require(fread(array, size, count, file) == count, "the matrix file is too short");
    return array;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double largest(const double *vector, int n) {
    double peak = 0;
    for (int i = 0; i < n; i++) peak = fmax(peak, fabs(vector[i]));
    return peak;
}

static double backward_error(int n, const int *starts, const int *rows, const double *a, const double *b,
                             const double *x) {
    double *residual = memcpy(allocate(n, sizeof *b), b, n * sizeof *b), *sums = allocate(n, sizeof *sums);
    for (int j = 0; j < n; j++) {
        for (int k = starts[j]; k < starts[j + 1]; k++) {
            residual[rows[k]] -= a[k] * x[j];
            sums[rows[k]] += fabs(a[k]);
        }
    }
    double error = largest(residual, n) / (largest(sums, n) * largest(x, n) + largest(b, n));
    free(residual);
    free(sums);
    return error;
}

int main(int argc, char **argv) {
    require(argc == 3 && atoi(argv[2]) > 0, "usage: klu MATRIX SYSTEMS");
    FILE *file = fopen(argv[1], "rb");
    require(file != NULL, "cannot open the matrix");
    const int *shape = read_array(file, 2, sizeof(int));
    const size_t n = shape[0], entries = shape[1], count = atoi(argv[2]);
    int *starts = read_array(file, n + 1, sizeof(int)), *rows = read_array(file, entries, sizeof(int));
    double *a = read_array(file, entries, sizeof(double)), *row_scales = allocate(n, sizeof(double));

    double *values = allocate(count * entries, sizeof(double));
    double *b = allocate(count * n, sizeof(double)), *x = allocate(count * n, sizeof(double));
    for (size_t s = 0; s < count; s++) {
        for (size_t i = 0; i < n; i++) {
            row_scales[i] = 1 + 0.1 * drand48();
            b[s * n + i] = 2 * drand48() - 1;
        }
        for (size_t j = 0; j < n; j++) {
            const double column_scale = 1 + 0.01 * drand48();
            for (int k = starts[j]; k < starts[j + 1]; k++)
                values[s * entries + k] = a[k] * row_scales[rows[k]] * column_scale;
        }
    }

    klu_common common;
    klu_defaults(&common);
    klu_symbolic *symbolic = klu_analyze(n, starts, rows, &common);
    klu_numeric *numeric = klu_factor(starts, rows, a, symbolic, &common);
    require(numeric != NULL, "cannot factor the matrix");

    static double times[MAX_RUNS];
    int runs = 0;
    for (const double begun = now(); runs < 3 || (runs < MAX_RUNS && now() - begun < 0.3); runs++) {
        const double start = now();
        for (size_t s = 0; s < count; s++) {
            require(klu_refactor(starts, rows, values + s * entries, symbolic, numeric, &common), "refactor failed");
            memcpy(x + s * n, b + s * n, n * sizeof(double));
            require(klu_solve(symbolic, numeric, n, 1, x + s * n, &common), "solve failed");
        }
        times[runs] = now() - start;
    }
    qsort(times, runs, sizeof *times, ascending);

    double error = 0;
    for (size_t s = 0; s < count; s++)
        error = fmax(error, backward_error(n, starts, rows, values + s * entries, b + s * n, x + s * n));
    printf("{\"seconds_per_system\": %e, \"backward_error\": %e}\n", times[(runs - 1) / 2] / count, error);
    return 0;
}
