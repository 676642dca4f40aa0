//! The sizes of fields and of their differences.

/// A field may count as constant only if it varies by less than this fraction of its scale.
const FLAT: f64 = 1e-4;

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub(crate) fn root_mean_square(values: &[f64]) -> f64 {
    spread_about(values, 0.0)
}

pub(crate) fn spread(values: &[f64]) -> f64 {
    spread_about(values, mean(values))
}

fn spread_about(values: &[f64], level: f64) -> f64 {
    (values.iter().map(|value| (value - level).powi(2)).sum::<f64>() / values.len().max(1) as f64).sqrt()
}

pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    root_mean_square(&a.iter().zip(b).map(|(a, b)| a - b).collect::<Vec<_>>())
}

/// The largest of some sizes, or zero. A NaN counts as infinite.
pub(crate) fn worst(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().map(|size| if size.is_nan() { f64::INFINITY } else { size }).fold(0.0, f64::max)
}

/// What the errors of a field are relative to: its root mean square about its mean.
///
/// Where that is tiny and no more than the `noise` in the values explains, the field is constant, and is measured
/// against its level or its `scale`, whichever is larger.
pub fn yardstick(values: &[f64], noise: f64, scale: f64) -> f64 {
    let (spread, size) = (spread(values), mean(values).abs().max(scale));
    let is_constant = spread <= (FLAT * scale).max(1e-9 * size) && spread <= 3.0 * noise + 1e-12 * size;
    if is_constant { size } else { spread }
}
