//! The overrides that a problem file may hold. `None` leaves a choice to the program.

use pinnion_lang::Activation;

/// The `[network]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NetworkSettings {
    /// The width of each hidden layer.
    pub layers: Option<Vec<usize>>,
    /// The activation of the hidden layers.
    pub activation: Option<Activation>,
}

/// The `[train]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TrainSettings {
    /// The method of training.
    pub optimizer: Option<Optimizer>,
    /// The relative error to reach.
    pub tolerance: Option<f64>,
    /// In seconds of wall time.
    pub time_limit: Option<f64>,
    /// The most steps to take.
    pub iterations: Option<usize>,
    /// How many points to draw.
    pub points: Option<usize>,
    /// The step size of Adam and of plain gradient descent.
    pub learning_rate: Option<f64>,
    /// The arithmetic.
    pub precision: Option<Precision>,
    /// The seed of all random choices.
    pub seed: Option<u64>,
}

/// The `[device]` table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceSettings {
    /// The options that the others here amend.
    pub preset: Option<Preset>,
    /// Whether a GPU may be used.
    pub enable_gpu: Option<bool>,
    /// Points in one batch.
    pub batch_size: Option<usize>,
    /// The fewest points for which a GPU is used.
    pub min_gpu_points: Option<usize>,
    /// How many CUDA streams to use.
    pub streams: Option<usize>,
    /// Whether transfers overlap with arithmetic.
    pub async_transfers: Option<bool>,
    /// Whether transfers go through page-locked memory.
    pub pinned_memory: Option<bool>,
    /// Whether derivatives are computed in parallel.
    pub parallel_derivatives: Option<bool>,
    /// Whether products may use a lower precision.
    pub mixed_precision: Option<bool>,
    /// Whether the device's work is logged.
    pub verbose_logging: Option<bool>,
    /// Which GPU.
    pub device_index: Option<usize>,
    /// The share of the device's memory that may be used.
    pub memory_fraction: Option<f64>,
    /// The bytes of the device's memory that may be used.
    pub memory_bytes: Option<usize>,
}

macro_rules! choices {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$meaning])* $variant,)*
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in a problem file.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

choices! {
    /// A method of training.
    Optimizer {
        /// Gauss-Newton with Levenberg-Marquardt damping.
        GaussNewton = "gauss-newton",
        /// Adam.
        Adam = "adam",
        /// Limited-memory BFGS.
        Lbfgs = "lbfgs",
        /// Plain gradient descent.
        Sgd = "sgd",
    }
}

choices! {
    /// The arithmetic of training.
    Precision {
        /// Double precision.
        F64 = "f64",
        /// Single precision.
        F32 = "f32",
        /// Single precision, with products in TensorFloat-32.
        Tf32 = "tf32",
        /// Products in half precision.
        F16 = "f16",
    }
}

choices! {
    /// A named set of device options.
    Preset {
        /// What suits most machines.
        Default = "default",
        /// For a large GPU.
        HighEnd = "high-end",
        /// For a GPU with little memory.
        LowMemory = "low-memory",
        /// No GPU.
        CpuOnly = "cpu-only",
    }
}
