//! Arithmetic on the host's vectors.

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `base + factor · direction`
pub(crate) fn moved(base: &[f64], factor: f64, direction: &[f64]) -> Vec<f64> {
    base.iter().zip(direction).map(|(base, direction)| base + factor * direction).collect()
}

/// The product of two vectors, entry by entry.
pub(crate) fn product(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// Zero for no values.
pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// Zero for no values.
pub(crate) fn mean_square(values: &[f64]) -> f64 {
    dot(values, values) / values.len().max(1) as f64
}

/// The root mean square of `a - b`.
pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    mean_square(&moved(a, -1.0, b)).sqrt()
}

/// The root mean square about the mean.
pub(crate) fn spread(values: &[f64]) -> f64 {
    distance(values, &vec![mean(values); values.len()])
}

/// The largest of some sizes, or zero. Unlike `f64::max`, it does not let a NaN pass for small.
pub(crate) fn worst(sizes: impl IntoIterator<Item = f64>) -> f64 {
    sizes.into_iter().map(|size| if size.is_nan() { f64::INFINITY } else { size }).fold(0.0, f64::max)
}
