//! From working columns back to the user's own, by undoing the shifts.

use std::cell::OnceCell;

use super::Decomposition;
use super::aliasing::{LEFTOVER, Sizes};
use super::basis::Basis;
use super::gram::Norms;
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// A part under this share of a relation's size is left out as noise. A column counts as aliased
/// with up to [`LEFTOVER`] of it unexplained, and its multiples are less sure than that.
const NOISE_IN_RELATION: f64 = 1e-7;
/// A part over this share is kept however coarse the data's rounding, or no relation would be left.
const CLEAR_IN_RELATION: f64 = 1e-3;

/// An aliased column as a combination of earlier ones, in the user's units.
#[derive(Clone, Debug, PartialEq)]
pub struct Relation {
    /// The aliased column.
    pub column: usize,
    /// Earlier columns and their multiples. None if the column is zero.
    pub multiples: Vec<(usize, f64)>,
}

/// The relation of an aliased column that anchors others, which passes its share on to the columns
/// that were kept: the place at which it starts, and its multiples from there to its own.
pub(super) type AliasedAnchor<T> = (usize, Vec<T>);

/// Rewrites combinations of working columns. It must see the aliased ones in order.
pub(super) struct Unshifter<'a, T> {
    /// In the order of elimination.
    basis: &'a Basis,
    pub aliased_anchors: Vec<AliasedAnchor<T>>,
    is_anchor: OnceCell<Vec<bool>>,
    combination: Vec<T>,
}

impl<'a, T: Real> Unshifter<'a, T> {
    pub fn new(basis: &'a Basis, aliased_anchors: Vec<AliasedAnchor<T>>) -> Self {
        let combination = Vec::with_capacity(basis.columns.len());
        Self { basis, aliased_anchors, is_anchor: OnceCell::new(), combination }
    }

    /// These multiples of the working columns from `start` on, plus the next one, as a combination
    /// of the same columns of the user's, each times its scale.
    #[inline(always)]
    pub fn unshift(&mut self, start: usize, multipliers: &[T]) -> &[T] {
        let combination = &mut self.combination;
        combination.clear();
        combination.extend_from_slice(multipliers);
        combination.push(1.0.into());
        for (index, column) in self.basis.columns[start..][..=multipliers.len()].iter().enumerate()
        {
            if let Some(anchor) = column.anchor.map(|anchor| anchor - start) {
                combination[anchor] = combination[anchor] - combination[index] * column.lift.into();
            }
        }
        let before = |place| self.aliased_anchors.partition_point(|(at, x)| at + x.len() <= place);
        for (first, relation) in
            &self.aliased_anchors[before(start)..before(start + multipliers.len())]
        {
            let combination = &mut combination[first - start..];
            let share = combination[relation.len() - 1];
            if share.approx() != 0.0 {
                subtract_multiple(combination, share, relation);
            }
        }
        combination
    }

    /// The relations of the aliased anchors, in double-double.
    pub fn into_aliased_anchors(self) -> Vec<AliasedAnchor<Double>> {
        let widen = |relation: &[T]| relation.iter().map(|x| x.widened()).collect();
        self.aliased_anchors.iter().map(|(start, relation)| (*start, widen(relation))).collect()
    }

    /// The coefficients of the user's columns times their scales, given the multipliers that leave
    /// the residual. An intercept can be the small difference of large parts, so `T` should be precise.
    pub fn coefficients(&mut self, residual: &[T]) -> Vec<f64> {
        vectorized! { self.unshift(0, residual)[..residual.len()].iter().map(|x| -x.approx()).collect() }
    }

    /// The relation of an aliased column, without the multiples that are only noise.
    pub fn relation(&mut self, start: usize, multipliers: &[T], norms: &[Norms]) -> Relation {
        let (column, columns) = (multipliers.len(), &self.basis.columns[start..]);
        let norms = &norms[start..];
        let sizes = Sizes::of_relation(multipliers, norms);
        let noise = NOISE_IN_RELATION * sizes.working.sqrt() + 4.0 * sizes.rounding;
        // What absorbed effects leave of a column that they explain is all noise.
        let own = &norms[column];
        let of_effects = if own.unabsorbed > 0.0 {
            LEFTOVER * own.unabsorbed + 4.0 * (own.rounding + ROUNDOFF * own.stored)
        } else {
            0.0
        };
        let least = noise.min(CLEAR_IN_RELATION * sizes.working.sqrt()).max(of_effects);
        let denoise = |(&x, norms): (&T, &Norms)| {
            if x.approx().abs() * norms.working > least { x } else { T::default() }
        };
        let cleaned: Vec<T> = multipliers.iter().zip(norms).map(denoise).collect();
        let multiple = |(index, x): (usize, &T)| {
            // Undoing the shifts can bring noise back.
            let least = if columns[index].value == 0 { noise } else { least };
            let is_noise = x.approx().abs() * norms[index].working <= least;
            let multiple = -x.approx() * columns[index].scale / columns[column].scale;
            (!is_noise && multiple != 0.0).then_some((start + index, multiple))
        };
        let multiples = self.unshift(start, &cleaned)[..column]
            .iter()
            .enumerate()
            .filter_map(multiple)
            .collect();
        let is_anchor = self.is_anchor.get_or_init(|| {
            let mut is_anchor = vec![false; self.basis.columns.len()];
            let anchors = self.basis.columns.iter().filter_map(|column| column.anchor);
            anchors.for_each(|anchor| is_anchor[anchor] = true);
            is_anchor
        });
        if is_anchor[start + column] {
            let relation = self.unshift(start, multipliers).to_vec();
            self.aliased_anchors.push((start, relation));
        }
        Relation { column: start + column, multiples }
    }
}

/// A combination of the user's coefficients as one of the working columns' multipliers, the
/// response's last. This is the transpose of [`Unshifter::unshift`].
pub(super) fn to_working(
    combination: impl Iterator<Item = Double>,
    decomposition: &Decomposition,
) -> Vec<Double> {
    let (columns, order) = (&decomposition.basis.columns, decomposition.root.order());
    let scaled = combination.zip(columns).map(|(x, column)| x.scaled(column.scale));
    let mut working: Vec<Double> = scaled.chain([Double::ZERO]).collect();
    vectorized! {
        for (start, relation) in decomposition.aliased_anchors.iter().rev() {
            let parts = (*start..).zip(relation).map(|(place, &x)| x * working[order.column(place)]);
            let share = parts.fold(Double::ZERO, |sum, part| sum + part);
            working[order.column(start + relation.len() - 1)] -= share;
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
