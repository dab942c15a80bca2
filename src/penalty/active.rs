//! The lasso and the elastic net by an active set.
//!
//! Given which slopes are not zero and their signs, the optimum solves a linear system. A slope
//! that would change sign on the way there leaves the set, and a column whose gradient is past
//! its penalty joins. Each step lowers the objective, and the last meets every optimality
//! condition to within rounding.

use faer::Mat;

use super::cholesky::Cholesky;
use super::iterative::descend_by_newton;
use super::problem::{Nonzeros, Objective, Problem, rounding_of_gradient};
use crate::error::Result;
use crate::numeric::parallel::check_interrupt;
use crate::numeric::simd::vectorized;
use crate::numeric::vector::dot;

/// A column with less than this share of its squares left after the members joins alone.
const NEARLY_DEPENDENT: f64 = 1e-9;
/// The pivot given to a dependent column. The next step is then long, and along the relation,
/// so a member soon reaches zero and gives way to it.
const LEAST_PIVOT: f64 = 1e-14;
/// Far steps down the path go by this ratio, since few columns then join only to leave again.
const STRIDE: f64 = 0.5;

pub(super) struct ActiveSet<'a, P> {
    problem: &'a P,
    objective: &'a Objective,
    l1: f64,
    l2: f64,
    /// The members and their slopes.
    slopes: Nonzeros,
    signs: Vec<f64>,
    is_member: Vec<bool>,
    factor: Cholesky,
    /// Each member's row of H as far as the diagonal, if a changing `l2` calls for new factors.
    products: Vec<Vec<f64>>,
    /// `c − Hb`, as it last stood for each column that is not a member.
    gradient: Vec<f64>,
}

impl<'a, P: Problem> ActiveSet<'a, P> {
    pub fn new(problem: &'a P, objective: &'a Objective) -> Self {
        Self {
            problem,
            objective,
            l1: objective.largest_penalty() * objective.l1,
            l2: 0.0,
            slopes: Nonzeros::default(),
            signs: Vec::new(),
            is_member: vec![false; objective.units.len()],
            factor: Cholesky::default(),
            products: Vec::new(),
            gradient: objective.with_response.clone(),
        }
    }

    /// The slopes at each penalty, largest first.
    pub fn follow(mut self, penalties: &[f64]) -> Result<Vec<Nonzeros>> {
        let (objective, mut is_factored) = (self.objective, true);
        let mut reached = objective.largest_penalty();
        // Below this few columns are still to join, and strides towards zero would never end.
        let last_stride = 1e-6 * reached;
        let mut solutions = Vec::with_capacity(penalties.len());
        let mut before = (f64::INFINITY, Nonzeros::default());
        for &penalty in penalties {
            while reached > penalty {
                let last = (reached, self.slopes.clone());
                reached =
                    if reached > last_stride { penalty.max(reached * STRIDE) } else { penalty };
                let (l1, l2) = (reached * objective.l1, reached * objective.l2);
                is_factored = is_factored && self.solve(l1, l2)?;
                if !is_factored {
                    // The path is straight between the penalties at which a slope joins or leaves.
                    let share = (last.0 - reached) / (before.0 - last.0);
                    self.slopes = last.1.continued(&before.1, share.min(1.0), self.gradient.len());
                    descend_by_newton(self.problem, objective, (l1, l2), &mut self.slopes)?;
                }
                before = last;
            }
            solutions.push(self.slopes.clone());
        }
        Ok(solutions)
    }

    /// Moves to the optimum, unless that has too many slopes to factor.
    fn solve(&mut self, l1: f64, l2: f64) -> Result<bool> {
        // The strong rule of Tibshirani and others: gradients seldom outrun the penalty.
        let likely = 2.0 * l1 - self.l1;
        let is_likely = |(j, gradient): (usize, &f64)| {
            !P::SCREENS || self.is_member[j] || gradient.abs() > likely * self.objective.units[j]
        };
        let mut is_candidate: Vec<bool> = self.gradient.iter().enumerate().map(is_likely).collect();
        self.l1 = l1;
        if l2 != self.l2 {
            self.l2 = l2;
            self.refactor();
        }
        self.descend();
        let mut slack = 1.0;
        for round in 0.. {
            check_interrupt()?;
            let tolerance = slack * rounding_of_gradient(&self.slopes.values);
            let mut violators = self.violators(|j| is_candidate[j], tolerance);
            if violators.is_empty() && P::SCREENS {
                violators = self.violators(|j| !is_candidate[j], tolerance);
                violators.iter().for_each(|&j| is_candidate[j] = true);
            }
            let Some(&first) = violators.first() else { break };
            let count = self.signs.len();
            if count > self.problem.most_factored() {
                return Ok(false);
            }
            violators.truncate((count / 4).clamp(4, 64));
            self.admit(&violators);
            self.descend();
            // Only rounding turns a lone newcomer away, or goes round in circles.
            let is_rejected = violators.len() == 1 && !self.is_member[first];
            if is_rejected || round > 100 + 4 * count {
                slack *= 2.0;
            }
        }
        Ok(true)
    }

    /// Those of some columns whose gradient is past the penalty, the furthest first.
    fn violators(&mut self, is_asked: impl Fn(usize) -> bool, tolerance: f64) -> Vec<usize> {
        let Objective { with_response, units, .. } = self.objective;
        let mut among: Vec<usize> =
            (0..units.len()).filter(|&j| !self.is_member[j] && is_asked(j)).collect();
        let explained = self.problem.times(&self.slopes.columns, &self.slopes.values, &among);
        for (&j, explained) in among.iter().zip(explained) {
            self.gradient[j] = with_response[j] - explained;
        }
        let excess = |j: usize| self.gradient[j].abs() - self.l1 * units[j];
        among.retain(|&j| excess(j) > tolerance);
        among.sort_by(|&a, &b| excess(b).total_cmp(&excess(a)));
        among
    }

    /// Makes members, with slopes of zero, of the first column and of others that add enough.
    fn admit(&mut self, newcomers: &[usize]) {
        let old = self.signs.len();
        let among = [&self.slopes.columns, newcomers].concat();
        let products = self.problem.products(newcomers, &among);
        let mut rows: Vec<Vec<f64>> = products.iter().map(|row| row[..old].to_vec()).collect();
        self.factor.forward(&mut rows);
        let mut admitted: Vec<usize> = Vec::new();
        for (k, (&column, products)) in newcomers.iter().zip(&products).enumerate() {
            let (earlier, [row, ..]) = rows.split_at_mut(k) else { unreachable!("k is in range") };
            let squares = products[old + k] + self.l2 * self.objective.units[column].powi(2);
            let pivot = vectorized! {
                for &other in &admitted {
                    let known = dot(row, &earlier[other]);
                    row.push((products[old + other] - known) / earlier[other][row.len()]);
                }
                squares - dot(row, row)
            };
            let is_dependent = pivot < NEARLY_DEPENDENT * squares;
            if is_dependent && k > 0 {
                continue;
            }
            row.push(pivot.max(LEAST_PIVOT * squares).sqrt());
            self.factor.push(row);
            admitted.push(k);
            if self.objective.l2 > 0.0 {
                let with_admitted = admitted.iter().map(|&other| &products[old + other]);
                self.products.push(products[..old].iter().chain(with_admitted).copied().collect());
            }
            self.slopes.columns.push(column);
            self.slopes.values.push(0.0);
            self.signs.push(self.gradient[column].signum());
            self.is_member[column] = true;
            if is_dependent {
                break;
            }
        }
    }

    /// Moves to the best slopes that keep the members' signs, dropping those that reach zero.
    fn descend(&mut self) {
        let Objective { with_response, units, .. } = self.objective;
        loop {
            let members = self.slopes.columns.iter().zip(&self.signs);
            let mut target: Vec<f64> =
                members.map(|(&j, sign)| with_response[j] - self.l1 * units[j] * sign).collect();
            self.factor.solve(&mut target);
            // For each slope that would change sign, the share of the way at which it is zero.
            let crossing = |at: usize| {
                let (from, to) = (self.slopes.values[at].abs(), target[at] * self.signs[at]);
                (to <= 0.0).then(|| (at, if from > 0.0 { from / (from - to) } else { 0.0 }))
            };
            let crossings: Vec<(usize, f64)> = (0..target.len()).filter_map(crossing).collect();
            let Some(step) = crossings.iter().map(|&(_, share)| share).reduce(f64::min) else {
                self.slopes.values = target;
                return;
            };
            for (slope, target) in self.slopes.values.iter_mut().zip(&target) {
                *slope += step * (target - *slope);
            }
            for &(at, _) in crossings.iter().rev().filter(|(_, share)| *share == step) {
                self.remove(at);
            }
        }
    }

    fn remove(&mut self, at: usize) {
        self.is_member[self.slopes.columns.remove(at)] = false;
        self.slopes.values.remove(at);
        self.signs.remove(at);
        self.factor.remove(at);
        if self.objective.l2 > 0.0 {
            self.products.remove(at);
            for row in &mut self.products[at..] {
                row.remove(at);
            }
        }
    }

    fn refactor(&mut self) {
        let size = self.signs.len();
        let mut matrix = Mat::from_fn(size, size, |i, j| *self.products[i].get(j).unwrap_or(&0.0));
        for (at, &column) in self.slopes.columns.iter().enumerate() {
            matrix[(at, at)] += self.l2 * self.objective.units[column].powi(2);
        }
        match Cholesky::new(&matrix) {
            Some(factor) => self.factor = factor,
            // The ridge has sunk below rounding, so the members must be chosen anew.
            None => (0..size).rev().for_each(|at| self.remove(at)),
        }
    }
}
