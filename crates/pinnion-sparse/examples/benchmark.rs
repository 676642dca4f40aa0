//! Times one way of solving one matrix, and prints a line of JSON. `benchmarks/sparse/compare.py` sets it beside peers.

use std::time::Instant;

use pinnion_sparse::{Batch, Csr, Device, DeviceArray, Options, Report, Solver, market, solve_with};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: benchmark once|refactor|batch|resident MATRIX SYSTEMS DEVICE [METHOD]";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, path, count, device, method @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let a = market::read(path)?.into_real().ok_or("the matrix must be real")?;
    let (count, device): (usize, Device) = (count.parse()?, device.parse()?);
    let options = Options::default().device(device).method(method.first().map_or("auto", String::as_str).parse()?);
    let (values, b) = systems(&a, count);
    let mut x = vec![0.0; b.len()];

    let (seconds, reports) = match mode.as_str() {
        "once" => median(|| Ok(vec![solve_with(&a, &b[..a.rows()], options)?.report]))?,
        "refactor" => {
            let mut solver = Solver::new(&a, options)?;
            median(|| {
                let systems = values.chunks(a.values().len()).zip(b.chunks(a.rows())).zip(x.chunks_mut(a.rows()));
                let solve = |((values, b), x)| solver.refactor(values).and_then(|()| solver.solve(b, x));
                all_solved(systems.map(solve))
            })?
        }
        "batch" => {
            let mut batch = Batch::new(&a, options)?;
            median(|| all_solved(batch.solve(&values, &b, &mut x)?))?
        }
        "resident" => {
            let Device::Cuda(ordinal) = device else { return Err("`resident` needs a CUDA device".into()) };
            let upload = |numbers| DeviceArray::from_host(ordinal, numbers);
            let (values, b, mut x) = (upload(&values)?, upload(&b)?, upload(&x)?);
            let mut batch = Batch::new(&a, options)?;
            median(|| all_solved(batch.solve_on_device(&values, &b, &mut x)?))?
        }
        _ => return Err(USAGE.into()),
    };

    let Report { method, device, .. } = reports[0];
    let error = reports.iter().map(|report| report.backward_error).fold(0.0, f64::max);
    let iterations = reports.iter().map(|report| report.iterations).sum::<usize>() as f64 / reports.len() as f64;
    let elsewhere = reports.iter().filter(|report| (report.method, report.device) != (method, device)).count();
    println!(
        "{{\"seconds_per_system\": {:e}, \"backward_error\": {error:e}, \"method\": \"{method}\", \
         \"device\": \"{device}\", \"iterations\": {iterations}, \"solved_otherwise\": {elsewhere}, \
         \"peak_bytes\": {}}}",
        seconds / reports.len() as f64,
        peak_bytes().map_or("null".into(), |bytes| bytes.to_string())
    );
    Ok(())
}

/// The most memory that this process has held, on Linux.
fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(1024 * status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse::<u64>().ok()?)
}

fn all_solved(statuses: impl IntoIterator<Item = pinnion_sparse::Result<Report>>) -> Result<Vec<Report>> {
    Ok(statuses.into_iter().collect::<pinnion_sparse::Result<_>>()?)
}

/// Random right-hand sides, and copies of `a` whose rows are rescaled by up to 10% and columns by up to 1%.
fn systems(a: &Csr, count: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut values, mut b) = (vec![0.0; count * a.values().len()], vec![0.0; count * a.rows()]);
    values.par_chunks_mut(a.values().len()).zip(b.par_chunks_mut(a.rows())).enumerate().for_each(|(k, (values, b))| {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(k as u64);
        let mut draw = |range: std::ops::Range<f64>| -> Vec<f64> {
            (0..a.rows()).map(|_| random.random_range(range.clone())).collect()
        };
        let (rows, columns) = (draw(1.0..1.1), draw(1.0..1.01));
        b.copy_from_slice(&draw(-1.0..1.0));
        for (target, (row, column, value)) in values.iter_mut().zip(a.triplets()) {
            *target = value * rows[row] * columns[column];
        }
    });
    (values, b)
}

/// The median time of repeated runs: at least three, for at least 0.3 s, or fewer once they have taken 4 s.
fn median<T>(mut run: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut times = Vec::new();
    let begun = Instant::now();
    loop {
        let start = Instant::now();
        let outcome = run()?;
        times.push(start.elapsed().as_secs_f64());
        let spent = begun.elapsed().as_secs_f64();
        if spent > 4.0 || (spent > 0.3 && times.len() >= 3) {
            times.sort_by(f64::total_cmp);
            return Ok((times[(times.len() - 1) / 2], outcome));
        }
    }
}
