//! Conjugate gradients on the reduced system, four right-hand sides at a time.
//!
//! A well-connected panel needs only the diagonal as its preconditioner, and its factor would be
//! dense. A poorly connected one would take thousands of steps, and its factor is sparse.

use super::direct::{Direct, Factorization, ORDERING_COST};
use super::system::System;
use crate::error::Result;
use crate::numeric::quad::Quad;
use crate::numeric::simd::vectorized;
use crate::numeric::{ROUNDOFF, parallel};

/// The nanoseconds that may go on a factor only because it shows the exact rank.
const WORTH_OF_RANK: f64 = 1e8;
/// Progress is judged over this many steps.
const TRIAL: usize = 3;
const MAX_STEPS: usize = 20_000;
/// With a factor, one step is exact. A few more take out its rounding.
const MAX_FACTORED_STEPS: usize = 20;

pub(super) struct Solver {
    pub system: System,
    direct: Option<Direct>,
    /// One over the reduced system's diagonal, and one over `K`'s.
    inverse_diagonal: Vec<f64>,
    pub inverse_squares: Vec<f64>,
    /// The most that an error in the sums has been seen to grow in the shares.
    growth: f64,
}

pub(super) struct Solved {
    pub coefficients: Vec<Quad>,
    /// For each right-hand side, the norm of the error in the sums that are in fact solved for.
    pub errors: Quad,
    /// The norm that each share would have if no effect cancelled another.
    pub sizes: Quad,
    /// How much an error in the sums grows in a share.
    pub growth: f64,
    pub has_converged: bool,
}

impl Solver {
    pub fn new(system: System) -> Result<Self> {
        let mut solver = Self {
            inverse_diagonal: Vec::new(),
            inverse_squares: system.squares.iter().map(|&x| invert(x, 0.0)).collect(),
            system,
            direct: None,
            growth: 1.0,
        };
        if !(solver.system.is_rank_known && solver.system.may_be_balanced()) {
            solver.prepare_for_steps()?;
        }
        if solver.factor().is_none() {
            // An entry under 1e-12 of its column's squares is the rounding of a column that the
            // largest effect explains.
            let entries = solver.system.diagonal().into_iter().zip(&solver.system.squares);
            solver.inverse_diagonal =
                entries.map(|(x, squares)| invert(x, 1e-12 * squares)).collect();
        }
        Ok(solver)
    }

    /// Prepares for many steps, which a balanced panel never takes. A factor is made at once if it
    /// costs only a few steps, or a little more where the rank is not yet known.
    fn prepare_for_steps(&mut self) -> Result<()> {
        self.system.fold()?;
        let (system, mut direct) = (&self.system, Direct::new(&self.system));
        let budget =
            20.0 * system.product_cost() + if system.is_rank_known { 1e5 } else { WORTH_OF_RANK };
        let own = system.upper.len() + (1 + system.folded.len()) * system.size();
        let from_pairs = system.products_of_pairs().min((system.size() as f64).powi(2));
        let most_entries = from_pairs / 2.0 + own as f64;
        if direct.cost() + ORDERING_COST * most_entries <= budget {
            direct.advance(system, budget)?;
        }
        self.direct = Some(direct);
        Ok(())
    }

    fn factor(&self) -> Option<&Factorization> {
        self.direct.as_ref()?.factor()
    }

    /// The rank of the effects, and whether it is exact rather than an upper bound.
    pub fn rank(&self) -> (usize, bool) {
        let system = &self.system;
        let bound =
            system.roots.rank() + system.is_spare.iter().filter(|&&is_spare| !is_spare).count();
        match self.factor() {
            Some(factor) if !system.is_rank_known => (bound - factor.dropped, true),
            _ => (bound, system.is_rank_known),
        }
    }

    /// Solves until what is left of the sums is within `sums_noise`, the norm of their own errors.
    pub fn solve(&mut self, sums: &[Quad], sums_noise: Quad) -> Result<Solved> {
        let (mut left, mut coefficients) = (sums.to_vec(), vec![Quad::ZERO; sums.len()]);
        let (mut direction, mut last_progress) = (coefficients.clone(), Quad::ZERO);
        let (mut history, mut is_stuck) = (Vec::new(), [false; Quad::LANES]);
        let (mut norms, mut sizes, mut noise);
        loop {
            norms = match self.factor() {
                // A spare coefficient's equation follows from the others', and only gathers their
                // rounding. That counts as error, but no step can reduce it.
                Some(factor) => norms_of(&left, &factor.weights),
                None => norms_of(&left, &self.inverse_squares),
            };
            sizes = norms_of(&coefficients, &self.system.squares);
            // Large coefficients that cancel add a rounding of their own.
            noise = sums_noise + sizes * (2.0 * ROUNDOFF);
            let is_active: [bool; Quad::LANES] =
                std::array::from_fn(|lane| norms[lane] > noise[lane] && !is_stuck[lane]);
            let most_steps = if self.factor().is_some() { MAX_FACTORED_STEPS } else { MAX_STEPS };
            if !is_active.contains(&true) || history.len() >= most_steps {
                break;
            }
            let excess =
                |lane: usize| if is_active[lane] { (norms[lane] / noise[lane]).ln() } else { 0.0 };
            history.push((0..Quad::LANES).map(excess).fold(0.0, f64::max));
            if self.factor().is_none() && self.factor_if_slow(&history)? {
                (history, last_progress) = (Vec::new(), Quad::ZERO);
            }
            parallel::check_interrupt()?;

            let guess = match self.factor() {
                Some(factor) => factor.solve(&left),
                None => left.iter().zip(&self.inverse_diagonal).map(|(&x, &y)| x * y).collect(),
            };
            let progress = dot(&guess, &left);
            let ratio = |above: Quad, below: Quad| {
                Quad::from_fn(|lane| {
                    if is_active[lane] && below[lane] > 0.0 {
                        above[lane] / below[lane]
                    } else {
                        0.0
                    }
                })
            };
            let carried = ratio(progress, last_progress);
            direction.iter_mut().zip(guess).for_each(|(x, guess)| *x = guess + *x * carried);
            let product = self.system.product(&direction)?;
            let curvature = dot(&direction, &product);
            let mut length = ratio(progress, curvature);
            let flatness = ratio(weighted_squares(&direction, &self.system.squares), curvature);
            for lane in (0..Quad::LANES).filter(|&lane| is_active[lane]) {
                // A direction that keeps under 1e-14 of its squares changes no share. It comes of
                // rounding, and following it would never end.
                if flatness[lane] > 0.0 && flatness[lane] < 1e14 {
                    self.growth = self.growth.max(flatness[lane].sqrt());
                } else {
                    (length[lane], is_stuck[lane]) = (0.0, true);
                }
            }
            vectorized! {
                coefficients.iter_mut().zip(&direction).for_each(|(x, &step)| *x += step * length);
                left.iter_mut().zip(&product).for_each(|(x, &step)| *x -= step * length);
            }
            last_progress = progress;
        }
        let growth = self.factor().map_or(self.growth, |factor| factor.growth)
            * self.system.roots.shrinkage.sqrt();
        let all_left = norms_of(&left, &self.inverse_squares);
        Ok(Solved {
            coefficients,
            errors: Quad::from_fn(|lane| all_left[lane].max(noise[lane]))
                + sizes * (2.0 * ROUNDOFF),
            sizes,
            growth,
            has_converged: (0..Quad::LANES).all(|lane| norms[lane] <= 16.0 * noise[lane]),
        })
    }

    /// Builds as much of a factor as the steps still to go would pay for, and says if it is whole.
    /// `history` holds, for each step, the logarithm of how far there was still to go.
    fn factor_if_slow(&mut self, history: &[f64]) -> Result<bool> {
        let steps = history.len();
        if steps > 1 && self.direct.is_none() {
            self.prepare_for_steps()?;
        }
        if let Some(direct) = self.direct.as_mut().filter(|_| steps > TRIAL) {
            // Over half the steps so far, since progress is uneven.
            let window = TRIAL.max(steps / 2);
            let rate = (history[steps - 1 - window] - history[steps - 1]) / window as f64;
            // It also slows down, so the last step counts if it was worse.
            let rate = rate.min(history[steps - 2] - history[steps - 1]).max(rate / 2.0);
            let to_go = history[steps - 1] / rate.max(0.1 / steps as f64);
            if to_go > 40.0 {
                direct.advance(&self.system, to_go * self.system.product_cost())?;
            }
        }
        Ok(self.factor().is_some())
    }
}

fn invert(squares: f64, noise: f64) -> f64 {
    if squares > noise.max(f64::MIN_POSITIVE) { 1.0 / squares } else { 0.0 }
}

fn dot(left: &[Quad], right: &[Quad]) -> Quad {
    vectorized! { left.iter().zip(right).fold(Quad::ZERO, |sum, (&a, &b)| sum + a * b) }
}

fn weighted_squares(values: &[Quad], weights: &[f64]) -> Quad {
    vectorized! { values.iter().zip(weights).fold(Quad::ZERO, |sum, (&x, &weight)| sum + x * weight * x) }
}

pub(super) fn norms_of(values: &[Quad], weights: &[f64]) -> Quad {
    Quad(weighted_squares(values, weights).0.map(f64::sqrt))
}
