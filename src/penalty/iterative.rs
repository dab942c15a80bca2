//! Conjugate gradients, for rows with too many slopes to factor. They too run until only
//! rounding is left.

use super::problem::{Nonzeros, Objective, Problem, rounding_of_gradient};
use crate::error::{Error, Result};
use crate::numeric::parallel::check_interrupt;
use crate::numeric::real::subtract_multiple;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::dot;

const MOST_STEPS: usize = 50_000;
/// The most steps towards a Newton direction, and the share of its squared residual that they
/// may leave: while columns still join or leave, and once they have stopped.
const ROUGH: (usize, f64) = (100, 1e-3);
const FINE: (usize, f64) = (2000, 1e-10);
const NO_CONVERGENCE: Error =
    Error::Invalid("the columns are too collinear for so small a penalty; raise it");

/// The state of conjugate gradients on `A x = b`, less x, which the caller keeps.
struct Conjugate {
    residual: Vec<f64>,
    direction: Vec<f64>,
    squares: f64,
}

impl Conjugate {
    fn new(b: Vec<f64>) -> Self {
        Self { squares: dot(&b, &b), direction: b.clone(), residual: b }
    }

    /// Given A times the direction, returns the length of the step along that direction, and how
    /// much of it the next one keeps.
    fn step(&mut self, product: &[f64]) -> (f64, f64) {
        vectorized! {
            let length = self.squares / dot(&self.direction, product);
            subtract_multiple(&mut self.residual, length, product);
            let squares = dot(&self.residual, &self.residual);
            let kept = squares / std::mem::replace(&mut self.squares, squares);
            self.direction.iter_mut().zip(&self.residual).for_each(|(d, r)| *d = r + kept * *d);
            (length, kept)
        }
    }
}

/// One penalty's share of a run of conjugate gradients on the least penalty.
struct ShiftedSystem {
    shift: f64,
    slopes: Vec<f64>,
    direction: Vec<f64>,
    /// Its residual over that of the run, and the last step's change in that.
    ratio: f64,
    change: f64,
}

/// Ridge at every penalty at once. Their systems differ by multiples of the identity, so their
/// residuals stay parallel, and one product with H serves all (Jegerlehner, 1996).
pub(super) fn ridge_by_shifts(
    problem: &impl Problem,
    objective: &Objective,
    penalties: &[f64],
) -> Result<Vec<Vec<f64>>> {
    let (units, least) = (&objective.units, penalties[penalties.len() - 1]);
    let all: Vec<usize> = (0..units.len()).collect();
    let per_unit = |x: &[f64]| x.iter().zip(units).map(|(x, unit)| x / unit).collect::<Vec<_>>();
    let mut run = Conjugate::new(per_unit(&objective.with_response));
    let start = |penalty: &f64| ShiftedSystem {
        shift: penalty - least,
        slopes: vec![0.0; all.len()],
        direction: run.direction.clone(),
        ratio: 1.0,
        change: 1.0,
    };
    let mut systems: Vec<ShiftedSystem> = penalties.iter().map(start).collect();
    let (mut solved, mut momentum) = (0, 0.0);
    for _ in 0..MOST_STEPS {
        check_interrupt()?;
        let gradient = run.residual.iter().zip(units).map(|(r, u)| r.abs() * u).fold(0.0, f64::max);
        // Larger penalties converge sooner. Standardised, a gradient under 1e-14 is only rounding.
        solved += systems[solved..].iter().take_while(|own| own.ratio * gradient < 1e-14).count();
        if solved == systems.len() {
            return Ok(systems.iter().map(|own| per_unit(&own.slopes)).collect());
        }
        let mut product = per_unit(&problem.times(&all, &per_unit(&run.direction), &all));
        subtract_multiple(&mut product, -least, &run.direction);
        let (length, kept) = run.step(&product);
        vectorized! {
            for own in &mut systems[solved..] {
                own.change = (1.0 + length * (own.shift + momentum * (1.0 - own.change))).recip();
                own.ratio *= own.change;
                let (length, kept) = (length * own.change, kept * own.change * own.change);
                for ((b, d), r) in own.slopes.iter_mut().zip(&mut own.direction).zip(&run.residual) {
                    *b += length * *d;
                    *d = own.ratio * r + kept * *d;
                }
            }
        }
        momentum = kept / length;
    }
    Err(NO_CONVERGENCE)
}

/// Moves the slopes to the optimum by Newton steps, each among the columns that are not held at
/// zero, and cut off where a slope would change sign.
pub(super) fn descend_by_newton(
    problem: &impl Problem,
    objective: &Objective,
    (l1, l2): (f64, f64),
    slopes: &mut Nonzeros,
) -> Result<()> {
    let Objective { with_response, units, .. } = objective;
    let all: Vec<usize> = (0..units.len()).collect();
    let mut were_free = Vec::new();
    for _ in 0..MOST_STEPS / 10 {
        let mut dense = slopes.dense(all.len());
        let explained = problem.times(&slopes.columns, &slopes.values, &all);
        let tolerance = rounding_of_gradient(&slopes.values);
        let (mut free, mut signs, mut downhill) = (Vec::new(), Vec::new(), Vec::new());
        for (j, &b) in dense.iter().enumerate() {
            let gradient = with_response[j] - explained[j] - l2 * units[j] * units[j] * b;
            if b != 0.0 || gradient.abs() > l1 * units[j] + tolerance {
                let sign = if b != 0.0 { b } else { gradient }.signum();
                free.push(j);
                signs.push(sign);
                downhill.push(gradient - l1 * units[j] * sign);
            }
        }
        if downhill.iter().all(|slope| slope.abs() <= tolerance) {
            return Ok(());
        }
        let is_settled = were_free == free;
        were_free.clone_from(&free);
        let among_free = problem.among(&free);
        let times = |x: &[f64]| {
            let mut product = among_free(x);
            for ((product, x), &j) in product.iter_mut().zip(x).zip(&free) {
                *product += l2 * units[j] * units[j] * x;
            }
            product
        };
        let (steps, share) = if is_settled { FINE } else { ROUGH };
        let enough = (share * dot(&downhill, &downhill)).max(tolerance * tolerance);
        let mut direction = newton_direction(&downhill, times, steps, enough)?;
        for halvings in 0.. {
            let keep_sign = |((&j, d), sign): ((&usize, &f64), &f64)| {
                if (dense[j] + d) * sign > 0.0 { *d } else { -dense[j] }
            };
            let step: Vec<f64> = free.iter().zip(&direction).zip(&signs).map(keep_sign).collect();
            if dot(&step, &downhill) > 0.5 * dot(&step, &times(&step)) {
                free.iter().zip(step).for_each(|(&j, step)| dense[j] += step);
                break;
            } else if halvings > 200 {
                return Err(NO_CONVERGENCE);
            }
            direction.iter_mut().for_each(|d| *d *= 0.5);
        }
        *slopes = Nonzeros::of(&dense);
    }
    Err(NO_CONVERGENCE)
}

/// A rough solution of `A x = downhill`. A slight ridge keeps it short where A is singular.
fn newton_direction(
    downhill: &[f64],
    times: impl Fn(&[f64]) -> Vec<f64>,
    steps: usize,
    enough: f64,
) -> Result<Vec<f64>> {
    let (mut run, mut direction) = (Conjugate::new(downhill.to_vec()), vec![0.0; downhill.len()]);
    let ridge = run.squares.sqrt();
    for _ in 0..steps {
        check_interrupt()?;
        let (along, mut product) = (run.direction.clone(), times(&run.direction));
        subtract_multiple(&mut product, -ridge, &along);
        subtract_multiple(&mut direction, -run.step(&product).0, &along);
        if run.squares <= enough {
            break;
        }
    }
    Ok(direction)
}
