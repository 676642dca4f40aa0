//! The factors of block matrices.

use pinnion_device::Gpu;
use pinnion_sparse::block::{Analysis, Breakdown, Factor, Kind, Matrix, Pattern, cuda};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Blocks on a cubic grid, each coupled to the next along each axis.
struct Grid {
    positions: Vec<[f64; 3]>,
    couplings: Vec<(usize, usize)>,
}

impl Grid {
    fn new(side: usize) -> Self {
        let strides = [1, side, side * side];
        let blocks = 0..side.pow(3);
        let next = |block: usize| {
            strides.into_iter().filter(move |s| block / s % side + 1 < side).map(move |stride| (block, block + stride))
        };
        Self {
            positions: blocks.clone().map(|block| strides.map(|stride| (block / stride % side) as f64)).collect(),
            couplings: blocks.flat_map(next).collect(),
        }
    }

    /// Random blocks of up to `largest` rows. For LU, the rows of each are reversed and scaled, so that it must pivot.
    fn matrix(&self, largest: usize, kind: Kind, seed: u64) -> Matrix {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sizes: Vec<usize> = self.positions.iter().map(|_| random.random_range(1..=largest)).collect();
        let mut matrix = Matrix::zeros(&Pattern::new(&sizes, self.couplings.iter().copied(), 0));
        let mut add = |(a, i): (usize, usize), (b, j): (usize, usize), value: f64| match kind {
            Kind::Cholesky => matrix.block_mut(a, b)[j * sizes[a] + i] += value,
            Kind::Lu => matrix.block_mut(a, b)[j * sizes[a] + sizes[a] - 1 - i] += value * 1e3_f64.powi(i as i32 % 3),
        };
        for (a, b) in self.couplings.iter().copied().chain((0..sizes.len()).map(|a| (a, a))) {
            for (i, j) in (0..sizes[a]).flat_map(|i| (0..sizes[b]).map(move |j| (i, j))) {
                let value = random.random_range(-1.0..1.0);
                add((a, i), (b, j), value);
                add((b, j), (a, i), if kind == Kind::Lu { random.random_range(-1.0..1.0) } else { value });
                add((a, i), (b, j), if (a, i) == (b, j) { 9.0 * largest as f64 } else { 0.0 });
            }
        }
        matrix
    }
}

fn waves(size: usize, frequency: f64) -> Vec<f64> {
    (0..size).map(|i| (frequency * i as f64).cos()).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn both_factors_solve_with_the_matrix_and_its_transpose_in_either_order() {
    for (seed, (side, largest)) in [(1, 5), (2, 1), (3, 7), (7, 2), (4, 48)].into_iter().enumerate() {
        let grid = Grid::new(side);
        for (kind, positions) in [(Kind::Cholesky, None), (Kind::Lu, None), (Kind::Lu, Some(&grid.positions[..]))] {
            let matrix = grid.matrix(largest, kind, seed as u64);
            assert_eq!(matrix.is_symmetric(1e-14), kind == Kind::Cholesky || matrix.pattern().size() == 1);
            let factor = Factor::new(&Analysis::new(matrix.pattern(), positions), &matrix, kind, &|| false).unwrap();
            let x = waves(matrix.pattern().size(), 1.0);
            let b = matrix.multiply(&x);
            assert!(factor.solve(&b).iter().zip(&x).all(|(got, x)| (got - x).abs() < 1e-12));
            // With Aᵀz = c, z·Ax = c·x.
            let c = waves(x.len(), 2.0);
            assert!((dot(&factor.solve_transposed(&c), &b) - dot(&c, &x)).abs() < 1e-10);

            let both = [&b[..], &c].concat();
            assert_close(&factor.solve(&both), &[x, factor.solve(&c)].concat(), 1e-12);
            let singly = [&b, &c].map(|side| factor.solve_transposed(side)).concat();
            assert_close(&factor.solve_transposed(&both), &singly, 1e-12);
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let grid = Grid::new(4);
    for kind in [Kind::Cholesky, Kind::Lu] {
        let matrix = grid.matrix(40, kind, 0);
        let solve = || {
            let analysis = Analysis::new(matrix.pattern(), Some(&grid.positions));
            Factor::new(&analysis, &matrix, kind, &|| false).unwrap().solve(&waves(matrix.pattern().size(), 1.0))
        };
        let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(solve);
        assert_eq!(on(1), on(3));
    }
}

/// The Laplacian of a grid, bordered by the condition that the sum is given.
fn bordered_laplacian(grid: &Grid) -> Matrix {
    let count = grid.positions.len();
    let mut matrix = Matrix::zeros(&Pattern::new(&vec![1; count], grid.couplings.iter().copied(), 1));
    for &(a, b) in &grid.couplings {
        for (row, column, value) in [(a, a, 1.0), (b, b, 1.0), (a, b, -1.0), (b, a, -1.0)] {
            matrix.block_mut(row, column)[0] += value;
        }
    }
    for block in 0..count {
        matrix.block_mut(block, count)[0] = 1.0;
        matrix.block_mut(count, block)[0] = 1.0;
    }
    matrix
}

/// Every other row of each block, and every other coupling.
fn thinned(grid: &Grid, pattern: &Pattern) -> (Pattern, Vec<usize>) {
    let rows: Vec<Vec<usize>> = (0..pattern.blocks()).map(|block| pattern.rows(block).step_by(2).collect()).collect();
    let sizes: Vec<usize> = rows.iter().map(Vec::len).collect();
    (Pattern::new(&sizes, grid.couplings.iter().copied().step_by(2), 0), rows.concat())
}

#[track_caller]
fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    let gaps: Vec<f64> = got.iter().zip(wanted).map(|(got, wanted)| got - wanted).collect();
    let gap = (dot(&gaps, &gaps) / dot(wanted, wanted)).sqrt();
    assert!(got.len() == wanted.len() && gap <= tolerance, "{gap:e}");
}

#[test]
fn transposes_and_parts_have_the_right_entries() {
    let grid = Grid::new(3);
    let matrix = grid.matrix(7, Kind::Lu, 0);
    let [x, y] = [1.0, 2.0].map(|frequency| waves(matrix.pattern().size(), frequency));
    assert_close(&[dot(&matrix.multiply_transposed(&y), &x)], &[dot(&y, &matrix.multiply(&x))], 1e-12);
    let (pattern, rows) = thinned(&grid, matrix.pattern());
    let part = matrix.select(&pattern, &rows);
    for (row, column) in pattern.pairs() {
        let columns = matrix.block(row, column).chunks(matrix.pattern().rows(row).len()).step_by(2);
        assert!(columns.flat_map(|column| column.iter().step_by(2)).eq(part.block(row, column)));
    }
}

#[test]
fn a_border_makes_a_singular_matrix_solvable() {
    let grid = Grid::new(3);
    let (matrix, count) = (bordered_laplacian(&grid), grid.positions.len());
    let analysis = Analysis::new(matrix.pattern(), Some(&grid.positions));
    let x = waves(count + 1, 1.0);
    let got = Factor::new(&analysis, &matrix, Kind::Lu, &|| false).unwrap().solve(&matrix.multiply(&x));
    assert!(got.iter().zip(&x).all(|(got, x)| (got - x).abs() < 1e-12));
    assert_eq!(Factor::new(&analysis, &matrix, Kind::Cholesky, &|| false).unwrap_err(), Breakdown::NotPositive);
    assert_eq!(Factor::new(&analysis, &matrix, Kind::Lu, &|| true).unwrap_err(), Breakdown::Stopped);
    let zeros = Matrix::zeros(matrix.pattern());
    assert_eq!(Factor::new(&analysis, &zeros, Kind::Lu, &|| false).unwrap_err(), Breakdown::ZeroPivot);
}

#[test]
fn copies_of_a_bordered_line_are_factored_together() {
    let count = 21;
    let line =
        Grid { positions: vec![[0.0; 3]; count], couplings: (1..count).map(|block| (block - 1, block)).collect() };
    let matrix = bordered_laplacian(&line);
    let mut other = matrix.clone();
    other.block_mut(3, 3)[0] += 5.0;
    let positions: Vec<f64> = (0..count).map(|block| -(block as f64)).collect();
    let analysis = Analysis::of_line(matrix.pattern(), &positions).repeated(3);
    let parts = [matrix.clone(), other, matrix];
    let x = waves(3 * (count + 1), 1.0);
    let b: Vec<f64> = parts.iter().zip(x.chunks(count + 1)).flat_map(|(part, x)| part.multiply(x)).collect();
    let factor = Factor::new(&analysis, &Matrix::block_diagonal(analysis.pattern(), parts), Kind::Lu, &|| false);
    assert_close(&factor.unwrap().solve(&b), &x, 1e-12);
}

#[test]
fn dissection_saves_work_on_a_cube_and_the_memory_is_known_beforehand() {
    let grid = Grid::new(14);
    let pattern = Pattern::new(&vec![20; grid.positions.len()], grid.couplings.iter().copied(), 0);
    let dissected = Analysis::new(&pattern, Some(&grid.positions));
    assert!(dissected.flops(Kind::Lu) < Analysis::new(&pattern, None).flops(Kind::Lu));

    let matrix = Grid::new(4).matrix(30, Kind::Lu, 0);
    let analysis = Analysis::new(matrix.pattern(), None);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let factor = || drop(Factor::new(&analysis, &matrix, Kind::Lu, &|| false).unwrap());
    // The first products set up buffers that the thread keeps.
    pool.install(factor);
    let used = pool.install(|| allocation_counter::measure(factor)).bytes_max as f64;
    assert!((0.95..1.05).contains(&(used / analysis.bytes(Kind::Lu) as f64)), "{used}");
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_gives_the_products_and_solutions_of_the_host() {
    let gpu = Gpu::open(0).unwrap();
    for (seed, (side, largest)) in [(1, 5), (2, 1), (3, 7), (5, 2), (3, 60), (1, 500), (2, 200)].into_iter().enumerate()
    {
        let grid = Grid::new(side);
        for kind in [Kind::Cholesky, Kind::Lu] {
            let host = grid.matrix(largest, kind, seed as u64);
            let matrix = cuda::Matrix::upload(&gpu, &host).unwrap();
            let b = waves(host.pattern().size(), 1.0);
            assert_eq!(matrix.is_symmetric(1e-14).unwrap(), host.is_symmetric(1e-14));
            assert_close(&matrix.multiply(&b).unwrap(), &host.multiply(&b), 1e-14);
            assert_close(&matrix.multiply_transposed(&b).unwrap(), &host.multiply_transposed(&b), 1e-14);
            let (pattern, rows) = thinned(&grid, host.pattern());
            let part = matrix.select(&pattern, &rows).unwrap().download().unwrap();
            assert_eq!(part.multiply(&b[..rows.len()]), host.select(&pattern, &rows).multiply(&b[..rows.len()]));

            let analysis = Analysis::new(host.pattern(), Some(&grid.positions));
            let wanted = Factor::new(&analysis, &host, kind, &|| false).unwrap();
            gpu.set_budget(gpu.held() + cuda::Factor::bytes(&analysis, kind));
            let solve = || {
                let factor = cuda::Factor::new(&analysis, &matrix, kind, &|| false).unwrap().unwrap();
                [factor.solve(&b).unwrap(), factor.solve_transposed(&b).unwrap()]
            };
            let got = solve();
            assert_close(&got[0], &wanted.solve(&b), 1e-12);
            assert_close(&got[1], &wanted.solve_transposed(&b), 1e-12);
            // The short launches of a watchdog change no bit.
            gpu.watchdog().set_longest(1e-6);
            assert_eq!(got, solve());
            gpu.watchdog().set_longest(f64::INFINITY);
            gpu.set_budget(usize::MAX);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_takes_a_border_and_reports_a_breakdown() {
    let (gpu, grid) = (Gpu::open(0).unwrap(), Grid::new(3));
    let host = bordered_laplacian(&grid);
    let analysis = Analysis::new(host.pattern(), Some(&grid.positions));
    let factor = |host: &Matrix, kind, is_stopped| {
        cuda::Factor::new(&analysis, &cuda::Matrix::upload(&gpu, host).unwrap(), kind, &move || is_stopped).unwrap()
    };
    let x = waves(host.pattern().size(), 1.0);
    assert_close(&factor(&host, Kind::Lu, false).unwrap().solve(&host.multiply(&x)).unwrap(), &x, 1e-12);
    let several = [1.0, 2.0, 3.0].map(|frequency| waves(x.len(), frequency));
    let sides = several.each_ref().map(|x| host.multiply(x)).concat();
    assert_close(&factor(&host, Kind::Lu, false).unwrap().solve(&sides).unwrap(), &several.concat(), 1e-12);
    assert_eq!(factor(&host, Kind::Cholesky, false).unwrap_err(), Breakdown::NotPositive);
    assert_eq!(factor(&host, Kind::Lu, true).unwrap_err(), Breakdown::Stopped);
    let mut spoilt = Matrix::zeros(host.pattern());
    assert_eq!(factor(&spoilt, Kind::Lu, false).unwrap_err(), Breakdown::ZeroPivot);
    spoilt = host.clone();
    spoilt.block_mut(0, 1)[0] = f64::NAN;
    assert_eq!(factor(&spoilt, Kind::Lu, false).unwrap_err(), Breakdown::ZeroPivot);
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_kernels_for_blocks() {
    for architecture in ["sm_75", "sm_80", "sm_90"] {
        for &products in pinnion_device::Products::of(architecture) {
            let sources = cuda::SOURCES.map(|kernels| pinnion_device::batched_source(kernels, products));
            assert!(sources.iter().all(|source| !pinnion_device::compile(source, architecture).unwrap().is_empty()));
        }
    }
}

#[test]
fn the_inertia_of_a_shifted_laplacian_counts_its_eigenvalues_below_the_shift() {
    let (side, grid) = (6, Grid::new(6));
    let pattern = Pattern::new(&vec![1; grid.positions.len()], grid.couplings.iter().copied(), 0);
    let analysis = Analysis::new(&pattern, Some(&grid.positions));
    let along = |wave: f64| 2.0 - 2.0 * (std::f64::consts::PI * (wave + 1.0) / f64::from(side + 1)).cos();
    let eigenvalues: Vec<f64> = grid.positions.iter().map(|waves| waves.map(along).iter().sum()).collect();
    for (shift, drift) in [(0.1, 0.0), (1.3, 0.0), (4.21, 0.5), (6.07, 0.0), (11.9, 0.5)] {
        let mut matrix = Matrix::zeros(&pattern);
        (0..eigenvalues.len()).for_each(|block| matrix.block_mut(block, block)[0] = 6.0 - shift);
        for &(a, b) in &grid.couplings {
            matrix.block_mut(a, b)[0] = drift - 1.0;
            matrix.block_mut(b, a)[0] = -drift - 1.0;
        }
        let inertia = matrix.inertia(&analysis, &|| false).unwrap();
        assert_eq!(inertia.negative, eigenvalues.iter().filter(|&&value| value < shift).count());
        assert_eq!(inertia.asymmetry > 0.0, drift > 0.0);
    }
}
