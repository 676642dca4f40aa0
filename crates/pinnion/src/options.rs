//! How a device is chosen and used.

use pinnion_problem::{DeviceSettings, Precision, Preset, TrainSettings};

use crate::{DeviceChoice, Error, Result};

/// How a device is chosen and used. A problem's `[device]` table has the same names.
///
/// Start from a preset, and set fields:
///
/// ```
/// let mut options = pinnion::Options::low_memory();
/// options.memory_bytes = Some(200 << 20);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// Whether to use a GPU, if one works and would be faster. On by default.
    pub enable_gpu: bool,
    /// Which GPU. The default is 0.
    pub device_index: usize,
    /// With fewer training points than this, the CPU is used. The default is 1000.
    pub min_gpu_points: usize,
    /// The points in one step of Adam or SGD. The default is 1024. The other optimisers use all points in each step.
    pub batch_size: usize,
    /// The share of a GPU's free memory that may be used, above 0 and at most 1. The default is 0.8.
    pub memory_fraction: f64,
    /// A budget in bytes, in place of that share. On the CPU it bounds the normal equations of Gauss-Newton.
    pub memory_bytes: Option<usize>,
    /// Whether copies to and from a GPU go through page-locked memory. On by default.
    pub pinned_memory: bool,
    /// How many streams may carry data to a GPU. The default is 2.
    ///
    /// Training on physics uses one stream, and gives a notice if more than the default are asked for.
    pub streams: usize,
    /// Whether copies may overlap with arithmetic. On by default. In training on physics they never do.
    pub async_transfers: bool,
    /// On by default. Off, points go one at a time through scalar `f64` code on the CPU, which is for debugging.
    pub parallel_derivatives: bool,
    /// Asks for products in half precision. There are no such kernels, so it gives single precision and a notice.
    pub mixed_precision: bool,
    /// Logs the device, the kernels and the memory plan at `info`, and not at `debug`. Off by default.
    pub verbose_logging: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            enable_gpu: true,
            device_index: 0,
            min_gpu_points: 1000,
            batch_size: 1024,
            memory_fraction: 0.8,
            memory_bytes: None,
            pinned_memory: true,
            streams: 2,
            async_transfers: true,
            parallel_derivatives: true,
            mixed_precision: false,
            verbose_logging: false,
        }
    }
}

impl Options {
    /// For a large GPU: batches of 4096, mixed precision and four streams.
    pub fn high_end() -> Self {
        Self { batch_size: 4096, mixed_precision: true, streams: 4, ..Self::default() }
    }

    /// For a GPU with little memory: batches of 256, one stream, no overlap and no page-locked memory.
    pub fn low_memory() -> Self {
        Self { batch_size: 256, streams: 1, async_transfers: false, pinned_memory: false, ..Self::default() }
    }

    /// No GPU.
    pub fn cpu_only() -> Self {
        Self { enable_gpu: false, ..Self::default() }
    }

    pub(crate) fn stated(settings: &DeviceSettings) -> Self {
        let preset = match settings.preset {
            None | Some(Preset::Default) => Self::default(),
            Some(Preset::HighEnd) => Self::high_end(),
            Some(Preset::LowMemory) => Self::low_memory(),
            Some(Preset::CpuOnly) => Self::cpu_only(),
        };
        Self {
            enable_gpu: settings.enable_gpu.unwrap_or(preset.enable_gpu),
            device_index: settings.device_index.unwrap_or(preset.device_index),
            min_gpu_points: settings.min_gpu_points.unwrap_or(preset.min_gpu_points),
            batch_size: settings.batch_size.unwrap_or(preset.batch_size),
            memory_fraction: settings.memory_fraction.unwrap_or(preset.memory_fraction),
            memory_bytes: settings.memory_bytes.or(preset.memory_bytes),
            pinned_memory: settings.pinned_memory.unwrap_or(preset.pinned_memory),
            streams: settings.streams.unwrap_or(preset.streams),
            async_transfers: settings.async_transfers.unwrap_or(preset.async_transfers),
            parallel_derivatives: settings.parallel_derivatives.unwrap_or(preset.parallel_derivatives),
            mixed_precision: settings.mixed_precision.unwrap_or(preset.mixed_precision),
            verbose_logging: settings.verbose_logging.unwrap_or(preset.verbose_logging),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let counts = [
            ("batch_size", Some(self.batch_size)),
            ("streams", Some(self.streams)),
            ("memory_bytes", self.memory_bytes),
        ];
        if let Some((name, _)) = counts.into_iter().find(|(_, count)| *count == Some(0)) {
            return Err(Error::input(format!("`{name}` must be at least 1")));
        }
        let fraction = self.memory_fraction;
        if !(fraction > 0.0 && fraction <= 1.0) {
            return Err(Error::input(format!("`memory_fraction` must be above 0 and at most 1, not {fraction}")));
        }
        Ok(())
    }

    pub(crate) fn device(&self) -> DeviceChoice {
        if self.enable_gpu { DeviceChoice::Auto } else { DeviceChoice::Cpu }
    }

    pub(crate) fn log_level(&self) -> log::Level {
        if self.verbose_logging { log::Level::Info } else { log::Level::Debug }
    }

    /// The arithmetic that is used where `wanted` is asked for.
    pub(crate) fn precision(&self, wanted: Precision) -> pinnion_engine::Precision {
        match wanted {
            Precision::F64 if !self.mixed_precision => pinnion_engine::Precision::F64,
            _ => pinnion_engine::Precision::F32,
        }
    }

    /// What these options and `train` ask for in vain.
    pub(crate) fn notices(&self, train: &TrainSettings) -> Vec<String> {
        let mut notices = Vec::new();
        let lacking = |what: &str| format!("there are no kernels for {what}, so the arithmetic is f32");
        if self.mixed_precision {
            notices.push(lacking("`mixed_precision`"));
        }
        if let Some(precision @ (Precision::Tf32 | Precision::F16)) = train.precision {
            notices.push(lacking(&format!("`precision = \"{}\"`", precision.name())));
        }
        if self.streams > Self::default().streams {
            notices.push(format!("training on physics uses one stream, not the {} of `streams`", self.streams));
        }
        if train.learning_rate.is_some() && !crate::Optimizer::stated(train).unwrap_or_default().takes_batches() {
            notices.push("`learning_rate` is not used: only the optimizers `adam` and `sgd` have one".into());
        }
        notices
    }
}
