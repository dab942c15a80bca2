//! From working columns back to the user's own, by undoing the shifts.

use super::aliasing::Sizes;
use super::basis::Basis;
use super::gram::Norms;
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
    aliased_anchors: Vec<Vec<T>>,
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

    /// The coefficients of the user's columns times their scales, given the multipliers that leave
    /// the residual. An intercept can be the small difference of large parts, hence the precision.
    pub fn coefficients(self, residual: &[Double]) -> Vec<f64> {
        let widen = |relation: &Vec<T>| relation.iter().map(|x| x.widened()).collect();
        let mut precise = Unshifter::<Double>::new(self.basis);
        precise.aliased_anchors = self.aliased_anchors.iter().map(widen).collect();
        let combination = vectorized! { precise.unshift(residual).to_vec() };
        combination[..residual.len()].iter().map(|x| -x.hi).collect()
    }

    /// The relation of an aliased column, without the multiples that are only noise.
    pub fn relation(&mut self, multipliers: &[T], norms: &[Norms]) -> Relation {
        let (column, columns) = (multipliers.len(), &self.basis.columns);
        let sizes = Sizes::of_relation(multipliers, norms);
        let noise = 1e-7 * sizes.working.sqrt() + 4.0 * sizes.rounding;
        let denoise = |(&x, norms): (&T, &Norms)| {
            if x.approx().abs() * norms.working > noise.min(1e-3 * sizes.working.sqrt()) {
                x
            } else {
                T::default()
            }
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
