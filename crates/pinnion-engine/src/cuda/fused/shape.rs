//! How a network is cut into slabs, and its points into tiles, to suit a GPU.

use pinnion_device::{Device, Version};
use pinnion_lang::Activation;

use crate::{Layout, Precision};

/// The most neurons that a block holds. A wider network goes slab by slab.
const WIDEST_SLAB: usize = 128;
/// A warp has this many neurons, and `wgmma` needs four warps.
const WARP_NEURONS: usize = 16;
const WARPGROUP_NEURONS: usize = 64;
/// More columns than this would not fit in registers.
const MOST_COLUMNS: usize = 128;
/// Each block has its own copy of the gradient, so more of them would only lengthen the update.
const MOST_BLOCKS: usize = 8;

const REGISTERS: usize = 65_536;
/// What a thread needs for addresses and for the activation at hand.
const OTHER_REGISTERS: usize = 60;
/// Shared memory that the driver takes from each block, and that alignment may waste.
const RESERVED_BYTES: usize = 1024;
const ALIGNMENT_BYTES: usize = 256;

/// What the kernels depend on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hardware {
    pub capability: Version,
    pub multiprocessors: usize,
    pub shared_memory: usize,
}

impl From<&Device> for Hardware {
    fn from(device: &Device) -> Self {
        let &Device { capability, multiprocessors, shared_memory, .. } = device;
        Self { capability, multiprocessors, shared_memory }
    }
}

/// A network with every hidden layer padded to the same number of equal slabs.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub products: Precision,
    /// Whether products are Hopper's `wgmma`, and not `mma`.
    pub warpgroups: bool,
    pub inputs: usize,
    pub outputs: usize,
    pub scalars: usize,
    /// That of each hidden layer.
    pub activations: Vec<Activation>,
    pub slabs: usize,
    /// The neurons that a slab has room for, and how many of them the sums run over.
    pub width: usize,
    pub depth: usize,
}

/// What terms ask of a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub channels: usize,
    /// The columns that a point brings, and the constants that all share.
    pub data: usize,
    pub numbers: usize,
}

/// How one jet's points are shared out.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    /// Those of the jet, and in half precision perhaps one of padding.
    pub channels: usize,
    pub points: usize,
    /// How many blocks share a multiprocessor.
    pub blocks: usize,
    /// How many layers wait for the way back in shared memory.
    pub near: usize,
    pub shared_bytes: usize,
}

impl Tiling {
    pub fn columns(&self) -> usize {
        self.channels * self.points
    }
}

impl Shape {
    /// Absent unless there is one network, with a hidden layer and a linear last one, and tensor cores for `products`.
    pub fn of(layout: &Layout, products: Precision, hardware: &Hardware) -> Option<Self> {
        let [network] = layout.networks() else { return None };
        let (last, hidden) = network.layers.split_last()?;
        let widest = hidden.iter().map(|layer| layer.outputs).max()?;
        let oldest =
            if products == Precision::F16 { Version { major: 7, minor: 5 } } else { Version { major: 8, minor: 0 } };
        if last.activation != Activation::Linear || hardware.capability < oldest || hidden[0].inputs == 0 {
            return None;
        }
        let slabs = widest.div_ceil(WIDEST_SLAB);
        let depth = widest.div_ceil(slabs).next_multiple_of(WARP_NEURONS);
        let is_hopper = hardware.capability == Version { major: 9, minor: 0 };
        let warpgroups = is_hopper && products != Precision::F32 && depth >= WARPGROUP_NEURONS;
        Some(Self {
            products,
            warpgroups,
            inputs: hidden[0].inputs,
            outputs: last.outputs,
            scalars: layout.scalars().len(),
            activations: hidden.iter().map(|layer| layer.activation).collect(),
            slabs,
            width: if warpgroups { depth.next_multiple_of(WARPGROUP_NEURONS) } else { depth },
            depth,
        })
    }

    pub fn layers(&self) -> usize {
        self.activations.len()
    }

    pub fn is_layered(&self) -> bool {
        self.slabs > 1
    }

    pub fn threads(&self) -> usize {
        2 * self.width
    }

    pub fn operand_bytes(&self) -> usize {
        if self.products == Precision::F16 { 2 } else { 4 }
    }

    /// The index among the thin parameters of the first bias of the last layer. The scalars and the loss follow those.
    pub fn last_bias(&self) -> usize {
        (self.inputs + self.layers() + self.outputs) * self.slabs * self.width
    }

    pub fn loss_slot(&self) -> usize {
        self.last_bias() + self.outputs + self.scalars
    }

    /// The slots of all but the weights between hidden layers: whole lines of cache, so that those are aligned.
    pub fn thin(&self) -> usize {
        (self.loss_slot() + 1).next_multiple_of(32)
    }

    /// The slots of the weights between hidden layers.
    pub fn squares(&self) -> usize {
        (self.layers() - 1) * self.slabs * self.slabs * self.width * self.depth
    }

    /// The bytes of a slab's jets.
    pub fn slab_bytes(&self, tiling: &Tiling) -> usize {
        self.width * tiling.columns() * self.operand_bytes()
    }

    /// The largest tiles that fit, and that leave no multiprocessor idle on a loss of so many `points`.
    pub fn tiling(&self, load: Load, points: usize, hardware: &Hardware) -> Option<Tiling> {
        // Each tile reads all the weights, which larger tiles make up for. With `mma` they only lengthen the code.
        let columns = if self.warpgroups { MOST_COLUMNS } else { MOST_COLUMNS / 2 };
        let sizes = (1..=(columns / load.channels / 8).max(1)).rev().map(|eights| 8 * eights);
        let mut fitting = sizes.filter_map(|points| self.fit(load, points, hardware)).peekable();
        let is_sparse =
            |tiling: &Tiling| 2 * points.div_ceil(tiling.points) <= tiling.blocks * hardware.multiprocessors;
        loop {
            let tiling = fitting.next()?;
            if !is_sparse(&tiling) || fitting.peek().is_none() {
                return Some(tiling);
            }
        }
    }

    fn fit(&self, load: Load, points: usize, hardware: &Hardware) -> Option<Tiling> {
        let Load { mut channels, data, numbers } = load;
        if self.products == Precision::F16 && !(channels * points).is_multiple_of(16) {
            if points > 8 {
                return None;
            }
            channels += 1;
        }
        let columns = channels * points;
        let operand = ((self.width * columns + self.width.max(columns)) * self.operand_bytes()).next_multiple_of(128);
        let ends = (self.inputs + (self.width / WARP_NEURONS + 1) * self.outputs) * columns;
        let tables = if self.is_layered() { 0 } else { self.thin() + numbers + data * points };
        let fixed = ALIGNMENT_BYTES + 2 * operand + size_of::<f32>() * (ends + tables);
        if columns > MOST_COLUMNS || fixed > hardware.shared_memory {
            return None;
        }
        let shared = hardware.shared_memory + RESERVED_BYTES;
        let registers = (columns + self.depth / 2 + OTHER_REGISTERS).next_multiple_of(8);
        let blocks =
            (REGISTERS / (registers * self.threads())).min(shared / (fixed + RESERVED_BYTES)).clamp(1, MOST_BLOCKS);
        let waiting = if self.is_layered() { 0 } else { self.layers().saturating_sub(2) };
        // One layer waits in the second operand.
        let near = waiting.min(1 + (shared / blocks).saturating_sub(fixed + RESERVED_BYTES) / operand);
        Some(Tiling { channels, points, blocks, near, shared_bytes: fixed + near.saturating_sub(1) * operand })
    }
}
