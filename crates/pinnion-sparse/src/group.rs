//! Solves a batch on the CPU: a group of systems at a time in vector lanes, and the groups across threads.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::engine::Recipe;
use crate::fixed::FixedLu;
use crate::krylov::{Krylov, regular_margin};
use crate::lanes::{Lanes, Wide, zeros};
use crate::pattern::Pattern;
use crate::system::System;
use crate::{Device, Options, Report};

enum Shared {
    Fixed(FixedLu<Wide>),
    Krylov(Krylov<Wide>),
}

/// One thread's working storage.
struct Group {
    a: System<Wide>,
    shared: Shared,
    /// The real forms of complex matrices.
    expanded: Vec<f64>,
    b: Vec<Wide>,
    x: Vec<Wide>,
    residual: Vec<Wide>,
}

/// The storage of all threads, kept between calls for as long as the recipe stands.
#[derive(Default)]
pub(crate) struct Groups(Vec<Mutex<Option<Group>>>);

/// Some systems of a batch, one after another. A system that the recipe does not solve keeps `None` as its report.
pub(crate) struct Systems<'a> {
    pub values: &'a [f64],
    pub b: &'a [f64],
    pub x: &'a mut [f64],
    pub reports: &'a mut [Option<Report>],
}

impl Groups {
    pub fn solve(&mut self, pattern: &Arc<Pattern>, recipe: &Recipe, options: &Options, all: Systems<'_>) {
        self.0.resize_with(rayon::current_num_threads(), Mutex::default);
        let (values_len, vector_len) = (Wide::COUNT * pattern.given_len(), Wide::COUNT * pattern.size());
        let inputs = all.values.par_chunks(values_len).zip(all.b.par_chunks(vector_len));
        let outputs = all.x.par_chunks_mut(vector_len).zip(all.reports.par_chunks_mut(Wide::COUNT));
        inputs.zip(outputs).for_each(|((values, b), (x, reports))| {
            let own = &self.0[rayon::current_thread_index().unwrap_or(0)];
            let mut own = own.lock().unwrap_or_else(PoisonError::into_inner);
            let group = own.get_or_insert_with(|| Group::new(pattern, recipe, options));
            pulp::Arch::new().dispatch(Job { group, recipe, options, systems: Systems { values, b, x, reports } });
        });
    }
}

impl Group {
    fn new(pattern: &Arc<Pattern>, recipe: &Recipe, options: &Options) -> Self {
        let (mut a, size) = (System::new(pattern.clone()), pattern.size());
        let shared = match recipe {
            Recipe::Fixed { plan, weights, alarm } => {
                a.weights.copy_from_slice(weights);
                Shared::Fixed(FixedLu::new(plan.clone(), *alarm))
            }
            &Recipe::Krylov { method, max_iterations } => {
                Shared::Krylov(Krylov::new(method, max_iterations, size, options))
            }
        };
        Self { a, shared, expanded: Vec::new(), b: zeros(size), x: zeros(size), residual: zeros(size) }
    }
}

struct Job<'a> {
    group: &'a mut Group,
    recipe: &'a Recipe,
    options: &'a Options,
    systems: Systems<'a>,
}

impl pulp::WithSimd for Job<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { group: Group { a, shared, expanded, b, x, residual }, recipe, options, systems } = self;
        a.rewrite(interleaved(a.pattern.real_form(systems.values, expanded), a.values.len()));
        let given_b = interleaved(systems.b, b.len());
        for (row, b) in b.iter_mut().enumerate() {
            *b = given_b(row, *b);
        }
        let (regular, outcome) = match shared {
            Shared::Fixed(factors) => (factors.refactor(a), a.refine(factors, options.tolerance, b, x, residual)),
            Shared::Krylov(krylov) => {
                krylov.precondition(a);
                let dominant = a.dominance().exceeds(Wide::splat(regular_margin(options)));
                (dominant, a.refine(krylov, options.tolerance, b, x, residual))
            }
        };
        let Ok((accuracy, iterations)) = outcome else { return };

        separate(x, systems.x);
        for (lane, report) in systems.reports.iter_mut().enumerate() {
            let solved = regular.lane(lane) == 1.0 && accuracy.worst.lane(lane) <= options.tolerance;
            let backward_error = accuracy.plain.lane(lane);
            *report =
                solved.then(|| Report { method: recipe.method(), device: Device::Cpu, backward_error, iterations });
        }
    }
}

/// Reads arrays of length `len`, which lie one after another, each into its own lane. Spare lanes repeat the last one.
#[inline(always)]
fn interleaved(arrays: &[f64], len: usize) -> impl Fn(usize, Wide) -> Wide {
    let last = arrays.len() / len - 1;
    let arrays: [&[f64]; Wide::COUNT] = std::array::from_fn(|lane| &arrays[lane.min(last) * len..][..len]);
    #[inline(always)]
    move |k, _| Wide::from_fn(|lane| arrays[lane][k])
}

/// Undoes [`interleaved`], in blocks that stay in the nearest cache.
#[inline(always)]
fn separate(lanes: &[Wide], arrays: &mut [f64]) {
    const BLOCK: usize = 128;
    for (block, values) in lanes.chunks(BLOCK).enumerate() {
        for (lane, array) in arrays.chunks_exact_mut(lanes.len()).enumerate().take(Wide::COUNT) {
            for (target, value) in array[block * BLOCK..].iter_mut().zip(values) {
                *target = value.lane(lane);
            }
        }
    }
}
