//! Solving one matrix: once, or again and again with new values.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::choose::Usage;
use crate::driver::Driver;
use crate::pattern::Pattern;
use crate::{Csr, Error, Options, Report, Result, Scalar, Solution};

/// Solves Ax = b by the method that suits `a`. `b` holds one right-hand side, or several, one after another.
pub fn solve<T: Scalar>(a: &Csr<T>, b: &[T]) -> Result<Solution<T>> {
    solve_with(a, b, Options::default())
}

/// [`solve`], with options.
pub fn solve_with<T: Scalar>(a: &Csr<T>, b: &[T], options: Options) -> Result<Solution<T>> {
    let pattern = Pattern::of(a)?;
    count_right_hand_sides(a.rows(), b.len())?;
    let mut x = vec![T::default(); b.len()];
    let report = Solver::for_usage(pattern, a, options, Usage::Once)?.solve(b, &mut x)?;
    Ok(Solution { x, report })
}

/// A factored matrix, whose values can change while its pattern stays.
///
/// Once it is built, [`refactor`](Self::refactor) and [`solve`](Self::solve) allocate nothing on the CPU, unless the
/// pivots must be chosen again or the method is [`SparseLu`](crate::Method::SparseLu).
///
/// ```
/// # use pinnion_sparse::{Csr, Options, Solver};
/// let mut a = Csr::from_triplets(2, 2, [(0, 0, 2.0), (0, 1, 1.0), (1, 1, 4.0)])?;
/// let mut solver = Solver::new(&a, Options::default())?;
/// let mut x = [0.0; 2];
/// a.values_mut()[0] = 8.0;
/// solver.refactor(a.values())?;
/// solver.solve(&[9.0, 4.0], &mut x)?;
/// assert_eq!(x, [1.0, 1.0]);
/// # Ok::<(), pinnion_sparse::Error>(())
/// ```
pub struct Solver<T = f64> {
    driver: Driver,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Solver<T> {
    /// Analyses the pattern of `a`, chooses a method and factors the values of `a`.
    pub fn new(a: &Csr<T>, options: Options) -> Result<Self> {
        Self::for_usage(Pattern::of(a)?, a, options, Usage::Repeated)
    }

    fn for_usage(pattern: Pattern, a: &Csr<T>, options: Options, usage: Usage) -> Result<Self> {
        options.check()?;
        let mut solver = Self { driver: Driver::new(Arc::new(pattern), options, usage), scalar: PhantomData };
        solver.refactor(a.values())?;
        Ok(solver)
    }

    /// Factors new values, given in the order of [`Csr::values`]. Pivots that have gone bad are chosen again.
    ///
    /// If the values are refused, [`solve`](Self::solve) gives the same error until a later call succeeds.
    pub fn refactor(&mut self, values: &[T]) -> Result<()> {
        Error::check_length("the array of values", self.driver.pattern().given_len() / T::PARTS, values.len())?;
        self.driver.factor(cast_slice(values))
    }

    /// Solves for one right-hand side, or several, one after another. `x` never holds NaN: what was not solved is zero.
    pub fn solve(&mut self, b: &[T], x: &mut [T]) -> Result<Report> {
        let size = self.driver.pattern().size() / T::PARTS;
        let count = count_right_hand_sides(size, b.len())?;
        Error::check_length("the array for the solution", b.len(), x.len())?;
        x[size..].fill(T::default());
        let mut solve_one = |k: usize| {
            self.driver.solve(cast_slice(&b[k * size..][..size]), cast_slice_mut(&mut x[k * size..][..size]))
        };
        let first = solve_one(0)?;
        (1..count).try_fold(first, |worst, k| {
            let report = solve_one(k)?;
            let backward_error = report.backward_error.max(worst.backward_error);
            Ok(Report { backward_error, iterations: report.iterations.max(worst.iterations), ..report })
        })
    }
}

impl<T> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").finish_non_exhaustive()
    }
}

fn count_right_hand_sides(size: usize, len: usize) -> Result<usize> {
    if len == 0 || !len.is_multiple_of(size) {
        return Err(Error::WrongLength { what: "the right-hand side", expected: size, found: len });
    }
    Ok(len / size)
}
