//! Conjugate gradients and BiCGSTAB, preconditioned by the diagonal. The unknowns keep their weights of 1.

use crate::lanes::{Lanes, zeros};
use crate::system::{Correct, System, probe};
use crate::{Method, Options, Result};

pub(crate) struct Krylov<L> {
    method: Method,
    max_iterations: usize,
    /// Iteration ends when the residual, over the diagonal, is below `relative`·‖x‖∞ + `absolute`.
    relative: f64,
    pub absolute: f64,
    inverse_diagonal: Vec<L>,
    p: Vec<L>,
    v: Vec<L>,
    t: Vec<L>,
}

/// The margin of diagonal dominance that proves a matrix regular: its condition number is at most 2 / margin.
pub(crate) fn regular_margin(options: &Options) -> f64 {
    (2.0 * options.singular_tolerance).max(1e-10)
}

impl<L: Lanes> Krylov<L> {
    pub fn new(method: Method, max_iterations: usize, size: usize, options: &Options) -> Self {
        let [inverse_diagonal, p, v, t] = [(); 4].map(|()| zeros(size));
        Self { method, max_iterations, relative: options.tolerance, absolute: 0.0, inverse_diagonal, p, v, t }
    }

    #[inline(always)]
    pub fn precondition(&mut self, a: &System<L>) {
        for (row, inverse) in self.inverse_diagonal.iter_mut().enumerate() {
            *inverse = L::splat(1.0) / a.diagonal(row);
        }
    }

    /// 1 in each lane that needs another iteration.
    #[inline(always)]
    fn unfinished(&self, r_norm: L, x_norm: L) -> L {
        r_norm.exceeds(L::splat(self.relative) * x_norm + L::splat(self.absolute))
    }

    /// Preconditions the residual and brings it to norm 1, so that no product overflows. Returns the norm it had.
    #[inline(always)]
    fn start(&mut self, r: &mut [L]) -> L {
        let mut scale = L::splat(0.0);
        for (r, &inverse) in r.iter_mut().zip(&self.inverse_diagonal) {
            *r = *r * inverse;
            scale = scale.peak(*r);
        }
        for (r, p) in r.iter_mut().zip(&mut self.p) {
            *r = r.over(scale);
            *p = *r;
        }
        scale
    }

    /// A finished lane takes steps of length zero while the others go on.
    #[inline(always)]
    fn bicgstab(&mut self, a: &System<L>, r: &mut [L], x: &mut [L]) -> usize {
        let (size, zero) = (a.size(), L::splat(0.0));
        let scale = self.start(r);
        // The probe is the shadow residual: the usual choice, r itself, breaks down on sparse right-hand sides.
        let mut rho = zero;
        for (row, &r) in r.iter().enumerate() {
            rho += L::splat(probe(row)) * r;
        }
        let mut active = scale.exceeds(zero);
        let mut iterations = 0;
        while iterations < self.max_iterations && active.any() {
            let Self { inverse_diagonal, p, v, t, .. } = self;
            let mut shadow_v = zero;
            for row in 0..size {
                v[row] = inverse_diagonal[row] * a.row_product(row, p);
                shadow_v += L::splat(probe(row)) * v[row];
            }
            let alpha = step(active, rho, shadow_v);
            for (r, &v) in r.iter_mut().zip(&*v) {
                *r -= alpha * v;
            }
            let (mut t_r, mut t_t) = (zero, zero);
            for row in 0..size {
                t[row] = inverse_diagonal[row] * a.row_product(row, r);
                t_r += t[row] * r[row];
                t_t += t[row] * t[row];
            }
            let omega = step(active, t_r, t_t);
            let [mut next_rho, mut r_norm, mut x_norm] = [zero; 3];
            for row in 0..size {
                x[row] += scale * (alpha * p[row] + omega * r[row]);
                r[row] -= omega * t[row];
                next_rho += L::splat(probe(row)) * r[row];
                (r_norm, x_norm) = (r_norm.peak(r[row]), x_norm.peak(x[row]));
            }
            let beta = step(active, next_rho, rho) * step(active, alpha, omega);
            for row in 0..size {
                p[row] = r[row] + beta * (p[row] - omega * v[row]);
            }
            rho = next_rho;
            active = omega.magnitude().exceeds(zero) * self.unfinished(scale * r_norm, x_norm);
            iterations += 1;
        }
        iterations
    }

    /// Works on the preconditioned residual, in the inner product that the diagonal gives.
    #[inline(always)]
    fn cg(&mut self, a: &System<L>, r: &mut [L], x: &mut [L]) -> usize {
        let (size, zero) = (a.size(), L::splat(0.0));
        let scale = self.start(r);
        let mut rho = zero;
        for ((diagonal, &inverse), &r) in self.t.iter_mut().zip(&self.inverse_diagonal).zip(&*r) {
            *diagonal = L::splat(1.0) / inverse;
            rho += *diagonal * r * r;
        }
        let mut active = scale.exceeds(zero);
        let mut iterations = 0;
        while iterations < self.max_iterations && active.any() {
            let Self { inverse_diagonal, p, v, t: diagonal, .. } = self;
            let mut p_v = zero;
            for row in 0..size {
                v[row] = a.row_product(row, p);
                p_v += p[row] * v[row];
            }
            let alpha = step(active, rho, p_v);
            let [mut next_rho, mut r_norm, mut x_norm] = [zero; 3];
            for row in 0..size {
                x[row] += scale * alpha * p[row];
                r[row] -= alpha * inverse_diagonal[row] * v[row];
                next_rho += diagonal[row] * r[row] * r[row];
                (r_norm, x_norm) = (r_norm.peak(r[row]), x_norm.peak(x[row]));
            }
            let beta = step(active, next_rho, rho);
            for (p, &r) in p.iter_mut().zip(&*r) {
                *p = r + beta * *p;
            }
            rho = next_rho;
            active = alpha.exceeds(zero) * self.unfinished(scale * r_norm, x_norm);
            iterations += 1;
        }
        iterations
    }
}

/// `top / bottom`, or zero in a lane that has finished or broken down.
#[inline(always)]
fn step<L: Lanes>(active: L, top: L, bottom: L) -> L {
    (active * top).zip(bottom, |top, bottom| if bottom == 0.0 { 0.0 } else { top / bottom })
}

impl<L: Lanes> Correct<L> for Krylov<L> {
    #[inline(always)]
    fn correct(&mut self, a: &System<L>, residual: &mut [L], x: &mut [L]) -> Result<usize> {
        Ok(if self.method == Method::Cg { self.cg(a, residual, x) } else { self.bicgstab(a, residual, x) })
    }
}
