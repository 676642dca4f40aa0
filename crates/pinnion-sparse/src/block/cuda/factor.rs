//! The numerical factorisation on a GPU, level by level up the tree, and the solves with it.

use std::ops::Range;

use pinnion_device::{Batch, Buffer, DeviceRepr, Gpu, Kernel, TILE};

use super::{FACTOR, LANES, Matrix, Result, SOLVE, WARPS};
use crate::block::analysis::{Front, Placement, Tree, cholesky_flops};
use crate::block::factor::{row_scales, scaled};
use crate::block::{Analysis, Breakdown, Kind};

/// The host waits for the GPU after queueing about so many seconds of work, so that it can be stopped.
const QUEUED_SECONDS: f64 = 0.2;

/// A front of no more pivots and rows is solved with sooner by one block than by two launches.
const SHORT: usize = 64;

/// Mirrors `Front` in front.cuh.
#[repr(C)]
struct FrontOnGpu {
    diagonal: u64,
    below: u64,
    right: u64,
    complement: u64,
    exchanges: u64,
    rows: u64,
    places: u64,
    children: u64,
    child_count: usize,
    width: usize,
    height: usize,
    vector: usize,
}

/// Mirrors `Entries` in factor.cuh.
#[repr(C)]
struct Entries {
    values: u64,
    scales: u64,
    front: usize,
    top: usize,
    left: usize,
    rows: usize,
    columns: usize,
}

// SAFETY: plain numbers in C's layout.
unsafe impl DeviceRepr for FrontOnGpu {}
// SAFETY: as above.
unsafe impl DeviceRepr for Entries {}

/// The fronts of one depth.
struct Level {
    fronts: Buffer<FrontOnGpu>,
    panels: Buffer<f64>,
    _indices: Buffer<u32>,
    /// Where the vectors of these fronts end in the workspace of a solve.
    vectors_end: usize,
    by_fronts: Batch,
    /// The blocks that take the rest of the fronts, forward and backward. Short fronts need none.
    of_rest: Option<[Batch; 2]>,
}

/// A [`block::Factor`](crate::block::Factor) on a GPU. Nothing checks its solutions either.
pub struct Factor {
    gpu: Gpu,
    kind: Kind,
    levels: Vec<Level>,
    /// The rows were multiplied by these before they were factored.
    scales: Vec<f64>,
}

impl std::fmt::Debug for Factor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Factor").field("kind", &self.kind).finish_non_exhaustive()
    }
}

impl Factor {
    /// The most bytes of the GPU that a factorisation and a solve for one vector hold at one time, the matrix not counted.
    pub fn bytes(analysis: &Analysis, kind: Kind) -> usize {
        let tree = &*analysis.0;
        let of_front = |front: &Front| {
            size_of::<FrontOnGpu>() + (front.width + front.height) * (3 * size_of::<u32>() + size_of::<f64>()) + 32
        };
        let tasks = tree.pattern.pairs().count() * (size_of::<Entries>() + size_of::<u32>());
        let vectors = 2 * tree.pattern.size() * size_of::<f64>();
        analysis.bytes(kind) + tree.fronts.iter().map(of_front).sum::<usize>() + tasks + vectors
    }

    /// Factors a matrix. `stop` is asked before each level. The outer error is the GPU's.
    ///
    /// # Panics
    /// If the analysis is of another pattern than the matrix's.
    pub fn new(
        analysis: &Analysis,
        matrix: &Matrix,
        kind: Kind,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<std::result::Result<Self, Breakdown>> {
        let (tree, gpu) = (&*analysis.0, matrix.gpu());
        assert!(tree.pattern.same_as(matrix.pattern()), "the analysis is of another pattern");
        let scales = row_scales(kind, tree.pattern.size(), |x, transposed| matrix.product(x, transposed, true))?;
        let placements: Vec<Placement> = tree.fronts.iter().map(|front| Placement::new(tree, front)).collect();
        let mut parents = vec![0; tree.fronts.len()];
        for (index, front) in tree.fronts.iter().enumerate() {
            front.children.iter().for_each(|&child| parents[child] = index);
        }
        let has_failed = gpu.zeros(1)?;
        let job = Job { tree, matrix, kind, placements, parents, scales: gpu.upload(&scales)?, has_failed };

        let mut levels = Vec::new();
        let mut _handed_on = None;
        let mut queued = 0.0;
        for fronts in &tree.levels {
            if stop() {
                return Ok(Err(Breakdown::Stopped));
            }
            let (level, complements) = job.lay_out(fronts.clone(), levels.last())?;
            job.add_entries(fronts.clone(), &level)?;
            queued += job.eliminate(&tree.fronts[fronts.clone()], &level)?;
            _handed_on = Some(complements);
            levels.push(level);
            if queued > QUEUED_SECONDS || levels.len() == tree.levels.len() {
                queued = 0.0;
                if job.has_failed.read(1)? != [0] {
                    return Ok(Err(if kind == Kind::Lu { Breakdown::ZeroPivot } else { Breakdown::NotPositive }));
                }
            }
        }
        Ok(Ok(Self { gpu: gpu.clone(), kind, levels, scales }))
    }

    /// The x of Ax = b. `b` may hold several vectors in turn, which share their launches.
    pub fn solve(&self, b: &[f64]) -> Result<Vec<f64>> {
        self.substitute(&scaled(b, &self.scales), false)
    }

    /// The x of Aᵀx = b.
    pub fn solve_transposed(&self, b: &[f64]) -> Result<Vec<f64>> {
        Ok(scaled(&self.substitute(b, true)?, &self.scales))
    }

    fn substitute(&self, b: &[f64], transposed: bool) -> Result<Vec<f64>> {
        let rows = self.scales.len();
        assert!(b.len().is_multiple_of(rows), "the vector has another length than the matrix");
        let columns = b.len() / rows.max(1);
        let workspace = self.levels.last().map_or(0, |level| level.vectors_end);
        let x = self.gpu.upload(b)?;
        let vectors = self.gpu.zeros::<f64>(columns * workspace)?;
        let launch = |level: &Level, batch: &Batch, name| {
            let is_lu = self.kind == Kind::Lu;
            let arguments = [
                level.fronts.address(0),
                x.address(0),
                rows as u64,
                vectors.address(0),
                workspace as u64,
                is_lu.into(),
                transposed.into(),
                level.of_rest.is_none().into(),
            ];
            let seconds = self.gpu.watchdog().memory_seconds(columns * level.panels.len() * size_of::<f64>());
            // SAFETY: these kernels read no complement, and in each column a front writes only its own vector and its
            // pivots' rows.
            unsafe { batch.launch_copies(columns as u32, Kernel::plain(SOLVE, name), seconds, &arguments) }
        };
        for level in &self.levels {
            launch(level, &level.by_fronts, "forward_pivots")?;
            level.of_rest.iter().try_for_each(|batches| launch(level, &batches[0], "forward_rest"))?;
        }
        for level in self.levels.iter().rev() {
            level.of_rest.iter().try_for_each(|batches| launch(level, &batches[1], "backward_rest"))?;
            launch(level, &level.by_fronts, "backward_pivots")?;
        }
        x.read(b.len())
    }
}

/// One factorisation.
struct Job<'a> {
    tree: &'a Tree,
    matrix: &'a Matrix,
    kind: Kind,
    placements: Vec<Placement<'a>>,
    parents: Vec<usize>,
    scales: Buffer<f64>,
    has_failed: Buffer<u32>,
}

impl Job<'_> {
    /// Empty fronts, and their complements. Their children are in the level `before`.
    fn lay_out(&self, range: Range<usize>, before: Option<&Level>) -> Result<(Level, Buffer<f64>)> {
        let (gpu, Tree { pattern, fronts, .. }) = (self.matrix.gpu(), self.tree);
        let own = &fronts[range.clone()];
        let mut indices = Vec::new();
        for (front, &parent) in own.iter().zip(&self.parents[range.clone()]) {
            let place = |&block: &usize| {
                let start = self.placements[parent].start_of(block);
                start..start + pattern.rows(block).len()
            };
            let rows = front.pivots.iter().chain(&front.rest).flat_map(|&block| pattern.rows(block));
            indices.resize(indices.len() + 2 * front.width, 0);
            indices.extend(rows.chain(front.rest.iter().flat_map(place)).map(|row| row as u32));
        }
        let indices = gpu.upload(&indices)?;
        let panels = gpu.zeros(own.iter().map(|front| front.kept(self.kind)).sum())?;
        let complements = gpu.zeros(own.iter().map(|front| front.height * front.height).sum())?;

        let first_before = range.start - before.map_or(0, |level| level.fronts.len());
        let (mut panel, mut complement, mut index) = (0, 0, 0);
        let mut vector = before.map_or(0, |level| level.vectors_end);
        let mut described = Vec::new();
        for front in own {
            let Front { width, height, .. } = *front;
            // The children of a front follow each other.
            let children = before.zip(front.children.iter().min());
            described.push(FrontOnGpu {
                diagonal: panels.address(panel),
                below: panels.address(panel + width * width),
                right: panels.address(panel + front.kept(self.kind) - width * height),
                complement: complements.address(complement),
                exchanges: indices.address(index),
                rows: indices.address(index + 2 * width),
                places: indices.address(index + 3 * width + height),
                children: children.map_or(0, |(level, first)| level.fronts.address(first - first_before)),
                child_count: front.children.len(),
                width,
                height,
                vector,
            });
            panel += front.kept(self.kind);
            complement += height * height;
            index += 3 * width + 2 * height;
            vector += width + height;
        }
        let of_rest = match own.iter().all(|front| front.height == 0 || front.width.max(front.height) <= SHORT) {
            true => None,
            false => Some([
                Batch::new(gpu, own.iter().map(|front| front.height.div_ceil(LANES)))?,
                Batch::new(gpu, own.iter().map(|front| front.width.div_ceil(WARPS)))?,
            ]),
        };
        let level = Level {
            fronts: gpu.upload(&described)?,
            panels,
            _indices: indices,
            vectors_end: vector,
            by_fronts: Batch::new(gpu, own.iter().map(|_| 1))?,
            of_rest,
        };
        Ok((level, complements))
    }

    fn add_entries(&self, range: Range<usize>, level: &Level) -> Result<()> {
        let (gpu, pattern) = (self.matrix.gpu(), &self.tree.pattern);
        let mut entries = Vec::new();
        for (index, (front, placement)) in
            self.tree.fronts[range.clone()].iter().zip(&self.placements[range]).enumerate()
        {
            entries.extend(self.tree.first_reached(front, self.kind).map(|(row, column)| Entries {
                values: self.matrix.block(row, column).first,
                scales: self.scales.address(pattern.rows(row).start),
                front: index,
                top: placement.start_of(row),
                left: placement.start_of(column),
                rows: pattern.rows(row).len(),
                columns: pattern.rows(column).len(),
            }));
        }
        let count: usize = entries.iter().map(|own| own.rows * own.columns).sum();
        let seconds = gpu.watchdog().memory_seconds(2 * count * size_of::<f64>());
        let batch = Batch::new(gpu, vec![1; entries.len()])?;
        let entries = gpu.upload(&entries)?;
        // SAFETY: each block of the matrix has a place of its own within its front.
        unsafe {
            batch.launch(Kernel::plain(FACTOR, "add_entries"), seconds, &[entries.address(0), level.fronts.address(0)])
        }
    }

    /// Adds the children's complements, which must still be alive, and factors. Returns the seconds that it may take.
    fn eliminate(&self, fronts: &[Front], level: &Level) -> Result<f64> {
        let (gpu, is_lu) = (self.matrix.gpu(), self.kind == Kind::Lu);
        let sides = self.kind.sides();
        let flops: f64 = fronts.iter().map(|front| cholesky_flops(front.width, front.height)).sum();
        let entries: usize = fronts.iter().map(|front| (front.width + front.height).pow(2)).sum();
        let arithmetic = gpu.watchdog().arithmetic_seconds::<f64>(sides * flops as usize);
        let transfer = gpu.watchdog().memory_seconds(3 * entries * size_of::<f64>());
        let batch = |blocks: &dyn Fn(&Front) -> usize| Batch::new(gpu, fronts.iter().map(blocks));
        let columns =
            batch(&|front| usize::from(!front.children.is_empty()) * (front.width + front.height).div_ceil(WARPS))?;
        let panels = batch(&|front| sides * front.height.div_ceil(TILE))?;
        let tiles = batch(&|front| front.height.div_ceil(TILE).pow(2))?;
        let arguments = [level.fronts.address(0), is_lu.into(), self.has_failed.address(0)];
        // SAFETY: each batch has the blocks that its kernel expects of these fronts. The flag is only ever set to one.
        unsafe {
            columns.launch(Kernel::plain(FACTOR, "add_complements"), transfer, &arguments[..2])?;
            level.by_fronts.launch(Kernel::with_tiles(FACTOR, "factor_diagonals"), arithmetic, &arguments)?;
            panels.launch(Kernel::with_tiles(FACTOR, "solve_panels"), arithmetic, &arguments[..2])?;
            tiles.launch(Kernel::with_tiles(FACTOR, "update_complements"), arithmetic, &arguments[..2])?;
        }
        Ok(transfer + arithmetic)
    }
}
