//! From working columns back to the user's own, by undoing the shifts.

use super::Decomposition;
use super::aliasing::{LEFTOVER, Sizes};
use super::basis::Basis;
use super::gram::Norms;
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// An aliased column as a combination of earlier ones, in the user's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    /// The aliased column.
    pub column: usize,
    /// Earlier columns and their multiples. None if the column is zero.
    pub multiples: Vec<(usize, f64)>,
}

/// Rewrites combinations of working columns. It must see the columns in order.
pub(super) struct Unshifter<'a, T> {
    basis: &'a Basis,
    /// The relations of aliased anchors, which pass their share on to the columns that were kept.
    pub aliased_anchors: Vec<Vec<T>>,
    combination: Vec<T>,
}

impl<'a, T: Real> Unshifter<'a, T> {
    pub fn new(basis: &'a Basis) -> Self {
        let combination = Vec::with_capacity(basis.columns.len());
        Self { basis, aliased_anchors: Vec::new(), combination }
    }

    /// Working column `multipliers.len()` plus these multiples of the earlier ones, as a
    /// combination of the user's columns, each times its scale.
    #[inline(always)]
    pub fn unshift(&mut self, multipliers: &[T]) -> &[T] {
        let combination = &mut self.combination;
        combination.clear();
        combination.extend_from_slice(multipliers);
        combination.push(1.0.into());
        for (index, column) in self.basis.columns[..=multipliers.len()].iter().enumerate() {
            if let Some(anchor) = column.anchor {
                combination[anchor] = combination[anchor] - combination[index] * column.lift.into();
            }
        }
        for relation in &self.aliased_anchors {
            let share = combination[relation.len() - 1];
            if share.approx() != 0.0 {
                subtract_multiple(combination, share, relation);
            }
        }
        combination
    }

    /// The relations of the aliased anchors, in double-double.
    pub fn into_aliased_anchors(self) -> Vec<Vec<Double>> {
        let widen = |relation: &Vec<T>| relation.iter().map(|x| x.widened()).collect();
        self.aliased_anchors.iter().map(widen).collect()
    }

    /// The coefficients of the user's columns times their scales, given the multipliers that leave
    /// the residual. An intercept can be the small difference of large parts, so `T` should be precise.
    pub fn coefficients(&mut self, residual: &[T]) -> Vec<f64> {
        vectorized! { self.unshift(residual)[..residual.len()].iter().map(|x| -x.approx()).collect() }
    }

    /// The relation of an aliased column, without the multiples that are only noise.
    pub fn relation(&mut self, multipliers: &[T], norms: &[Norms]) -> Relation {
        let (column, columns) = (multipliers.len(), &self.basis.columns);
        let sizes = Sizes::of_relation(multipliers, norms);
        let noise = 1e-7 * sizes.working.sqrt() + 4.0 * sizes.rounding;
        // What absorbed effects leave of a column that they explain is all noise.
        let own = &norms[column];
        let of_effects = if own.unabsorbed > 0.0 {
            LEFTOVER * own.unabsorbed + 4.0 * (own.rounding + ROUNDOFF * own.stored)
        } else {
            0.0
        };
        let least = noise.min(1e-3 * sizes.working.sqrt()).max(of_effects);
        let denoise = |(&x, norms): (&T, &Norms)| {
            if x.approx().abs() * norms.working > least { x } else { T::default() }
        };
        let cleaned: Vec<T> = multipliers.iter().zip(norms).map(denoise).collect();
        let multiple = |(index, x): (usize, &T)| {
            let is_noise =
                columns[index].value == 0 && x.approx().abs() * norms[index].working <= noise;
            let multiple = -x.approx() * columns[index].scale / columns[column].scale;
            (!is_noise && multiple != 0.0).then_some((index, multiple))
        };
        let multiples =
            self.unshift(&cleaned)[..column].iter().enumerate().filter_map(multiple).collect();
        if columns.iter().any(|other| other.anchor == Some(column)) {
            let relation = self.unshift(multipliers).to_vec();
            self.aliased_anchors.push(relation);
        }
        Relation { column, multiples }
    }
}

/// A combination of the user's coefficients as one of the working columns' multipliers, the
/// response's last. This is the transpose of [`Unshifter::unshift`].
pub(super) fn to_working(
    combination: impl Iterator<Item = Double>,
    decomposition: &Decomposition,
) -> Vec<Double> {
    let columns = &decomposition.basis.columns;
    let scaled = combination.zip(columns).map(|(x, column)| x.scaled(column.scale));
    let mut working: Vec<Double> = scaled.chain([Double::ZERO]).collect();
    vectorized! {
        for relation in decomposition.aliased_anchors.iter().rev() {
            let share = relation.iter().zip(&working).fold(Double::ZERO, |sum, (&a, &b)| sum + a * b);
            working[relation.len() - 1] -= share;
        }
        for (index, column) in columns.iter().enumerate() {
            if let Some(anchor) = column.anchor {
                let lifted = working[anchor] * column.lift.into();
                working[index] -= lifted;
            }
        }
    }
    working
}
