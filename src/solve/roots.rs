//! What an eliminated matrix says about the predictors, whatever the response.

use std::sync::OnceLock;

use super::aliasing::add_to_check;
use super::basis::Basis;
use super::digits::Growth;
use super::eliminated::Eliminated;
use super::gram::{self, Norms};
use super::triangle::Triangle;
use super::units::{Relation, Unshifter};
use crate::error::Result;
use crate::moments::Moments;
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// The members of a [`Decomposition`](super::Decomposition) that depend on the predictors alone.
/// But for the relations, they are in the order of elimination.
pub(super) struct Roots {
    pub root: Triangle,
    pub root_lo: Triangle,
    pub user_root: Triangle,
    pub variances: Vec<f64>,
    pub pivots: Vec<f64>,
    pub relations: Vec<Relation>,
    pub relation_check: Vec<Double>,
    /// For the count of digits, made when a response first needs them.
    pub growth_bound: OnceLock<Growth>,
    pub growths: OnceLock<Result<Vec<Growth>>>,
}

impl Roots {
    pub fn new<T: Real>(
        eliminated: &Eliminated<T>,
        unshifter: &mut Unshifter<T>,
        norms: &[Norms],
        total_weight: f64,
    ) -> Self {
        let (width, order, mut scratch) = (norms.len() - 1, &eliminated.order, Vec::new());
        let mut roots = Self {
            root: Triangle::zeros(width, order),
            root_lo: Triangle::zeros(if T::IS_PRECISE { width } else { 0 }, order),
            user_root: Triangle::zeros(width, order),
            variances: vec![0.0; width],
            pivots: vec![0.0; width],
            relations: Vec::new(),
            relation_check: Vec::new(),
            growth_bound: OnceLock::new(),
            growths: OnceLock::new(),
        };
        vectorized! {
            let mut lows = roots.root_lo.rows_mut();
            let rows = roots.root.rows_mut().zip(roots.user_root.rows_mut());
            for (k, (inverse, (highs, users))) in eliminated.inverses.iter().zip(rows).enumerate() {
                let lows = lows.next().unwrap_or_default();
                let (start, row) = eliminated.row(k, &mut scratch);
                let multipliers = &row[..k - start];
                if inverse.approx() == 0.0 {
                    roots.relations.push(unshifter.relation(start, multipliers, norms));
                    roots.relation_check.resize(width, Double::ZERO);
                    add_to_check(&mut roots.relation_check, (start, multipliers), norms, total_weight);
                    continue;
                }
                roots.pivots[k] = row[k - start].approx();
                let normalizer = inverse.sqrt();
                let root = || multipliers.iter().map(|&x| x * normalizer).chain([normalizer]);
                highs.iter_mut().zip(root()).for_each(|(out, x)| *out = x.approx());
                lows.iter_mut().zip(root()).for_each(|(out, x)| *out = x.widened().lo);
                let entries = users.iter_mut().zip(&mut roots.variances[start..]);
                for ((entry, variance), x) in entries.zip(unshifter.unshift(start, multipliers)) {
                    *entry = x.approx() * normalizer.approx();
                    *variance += *entry * *entry;
                }
            }
        }
        for Relation { column, multiples } in &mut roots.relations {
            *column = order.column(*column);
            multiples.iter_mut().for_each(|(other, _)| *other = order.column(*other));
            multiples.sort_by_key(|&(other, _)| other);
        }
        roots.relations.sort_by_key(|relation| relation.column);
        roots
    }

    /// One step of refinement against the double-double sums, which takes the errors of `f64`
    /// elimination out of the residual's multipliers. Also gives its sum of squares.
    pub fn refine(
        &self,
        mut residual: Vec<Double>,
        moments: &Moments,
        basis: &Basis,
    ) -> (Vec<Double>, Double) {
        let gradient = gram::times(moments, basis, &residual);
        let mut rss = Double::ZERO;
        let mut correction = vec![0.0; basis.width()];
        vectorized! {
            for (&x, &slope) in residual.iter().zip(&gradient) {
                rss += x * slope;
            }
            for (start, row) in self.root.rows() {
                let effect: f64 = row.iter().zip(&gradient[start..]).map(|(x, slope)| x * slope.hi).sum();
                correction[start..].iter_mut().zip(row).for_each(|(sum, x)| *sum += effect * x);
                rss -= (effect * effect).into();
            }
        }
        residual.iter_mut().zip(correction).for_each(|(x, step)| *x -= step.into());
        (residual, rss)
    }
}

/// What each shared column adds to the explained sum of squares; zero if its root is under `least`.
pub(super) fn sequential<T: Real>(
    Eliminated { shared, inverses, order, .. }: &Eliminated<T>,
    residual: &[Double],
    least: f64,
) -> Vec<f64> {
    let (mut sequential, local) = (vec![0.0; residual.len() - 1], order.locals().len());
    let (residual, inverses) = (&residual[local..], &inverses[local..]);
    let rows = sequential[local..].iter_mut().zip(shared.chunks(residual.len())).zip(inverses);
    vectorized! {
        for (k, ((out, row), inverse)) in rows.enumerate() {
            let mut effect = T::default();
            for (&entry, &x) in row[k..row.len() - 1].iter().zip(&residual[k..]) {
                effect = effect + entry * T::rounded(x);
            }
            let squares = effect.approx() * (effect.approx() * inverse.approx());
            *out = if squares.sqrt() <= least { 0.0 } else { squares };
        }
    }
    sequential
}
