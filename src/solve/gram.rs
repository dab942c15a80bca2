//! The cross-products of a model's working columns, and the sizes that errors scale with.

use super::basis::Basis;
use super::rounding::{Carried, add_roundings};
use crate::moments::{Moments, Precision};
use crate::numeric::ROUNDOFF;
use crate::numeric::double::Double;
use crate::numeric::real::Real;
use crate::numeric::simd::vectorized;

/// The norms of one working column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Norms {
    /// As it stands. The errors of elimination scale with this.
    pub working: f64,
    /// About its mean.
    pub centred: f64,
    /// As it was summed, so the errors of the pass scale with this. Zero for indicators.
    pub summed: f64,
    /// As the user stored it, with no shift. Zero for indicators, which are exact.
    pub stored: f64,
    /// What the rounding of `f32` inputs could have changed.
    pub rounding: f64,
    /// The same by input, for the inputs that the formula transforms.
    pub carried: Vec<Carried>,
    /// If effects are absorbed, its centred norm before that, and the error that absorbing left.
    pub unabsorbed: f64,
    pub absorbing_error: f64,
}

impl Norms {
    /// From a column's weighted sum of squares and weighted total.
    #[inline(always)]
    fn new(squares: Double, total: Double, per_weight: Double) -> Self {
        let centred = (squares - total * per_weight * total).hi.max(0.0).sqrt();
        Self { working: squares.hi.max(0.0).sqrt(), centred, ..Self::default() }
    }
}

/// The last column of [`gram`] and all its norms, given those of a basis with another response.
pub(super) fn last_column<T: Real>(
    moments: &Moments,
    basis: &Basis,
    known: &[Norms],
) -> (Vec<T>, Vec<Norms>) {
    let mut response = vec![Double::ZERO; basis.columns.len()];
    response[basis.width()] = 1.0.into();
    let full = moments.times(&basis.expand(&response, moments.layout.columns));
    let own =
        Norms::new(basis.contract(basis.width(), &full), full[0], moments.product(0, 0).recip());
    let bare =
        |&Norms { working, centred, .. }: &Norms| Norms { working, centred, ..Norms::default() };
    let mut norms: Vec<Norms> = known[..basis.width()].iter().map(bare).chain([own]).collect();
    add_data_norms(moments, basis, &mut norms);
    add_roundings(moments, basis, &mut norms);
    ((0..norms.len()).map(|column| T::rounded(basis.contract(column, &full))).collect(), norms)
}

/// The upper triangle, by rows, of a square matrix; and each column's norms.
pub(crate) fn gram<T: Real>(moments: &Moments, basis: &Basis) -> (Vec<T>, Vec<Norms>) {
    let size = basis.columns.len();
    let mut matrix = vec![T::default(); size * size];
    let mut norms = vec![Norms::default(); size];
    let mut full = vec![Double::ZERO; moments.layout.columns];
    vectorized! {
        let per_weight = moments.product(0, 0).recip();
        for (column, row) in matrix.chunks_mut(size).enumerate() {
            full.fill(Double::ZERO);
            match basis.entries(column) {
                &[(at, x)] if x == 1.0.into() => moments.visit_row(at, |other, sum| full[other] = sum),
                entries => for &(at, x) in entries {
                    moments.visit_row(at, #[inline(always)] |other, sum| full[other] += x * sum);
                },
            }
            for (other, entry) in row.iter_mut().enumerate().skip(column) {
                *entry = T::rounded(basis.contract(other, &full));
            }
            norms[column] = Norms::new(basis.contract(column, &full), full[0], per_weight);
        }
    }
    add_data_norms(moments, basis, &mut norms);
    add_roundings(moments, basis, &mut norms);
    (matrix, norms)
}

fn add_data_norms(moments: &Moments, basis: &Basis, norms: &mut [Norms]) {
    let layout = &*moments.layout;
    for (index, column) in basis.columns.iter().enumerate().filter(|(_, column)| column.value > 0) {
        let node = layout.gross_node(column.value);
        let lifted = column.anchor.map_or(0.0, |anchor| column.lift.abs() * norms[anchor].working);
        let own = &mut norms[index];
        own.stored = own.working.hypot(lifted);
        if let Some(absorption) = layout.absorption() {
            let gross = &absorption.values[column.value];
            own.unabsorbed = gross.norm * column.scale;
            own.stored =
                own.unabsorbed.hypot(gross.mean * column.scale * moments.total_weight().sqrt());
            own.absorbing_error =
                (gross.error * column.scale).max(16.0 * ROUNDOFF * own.unabsorbed);
        }

        let entries = basis.shifted_entries(index).iter();
        let squares: f64 = entries.map(|&(at, x)| x.hi * x.hi * moments.squares(at)).sum();
        own.summed = match moments.squares(column.value) > 0.0 {
            true => (squares.max(0.0) * moments.inflation(column.value)).sqrt(),
            false => moments.magnitudes[column.value].sqrt(),
        };
        if moments.precision == Precision::Fast && layout.nodes[node].is_arithmetic() {
            // It was rounded before it was shifted: an error of the first order in its full size.
            own.summed = (own.summed * own.summed.max(own.stored / 8.0)).sqrt();
        }
    }
}

/// The cross-products of every working column with a combination of them.
pub(super) fn times(moments: &Moments, basis: &Basis, multipliers: &[Double]) -> Vec<Double> {
    let products = moments.times(&basis.expand(multipliers, moments.layout.columns));
    (0..basis.columns.len()).map(|column| basis.contract(column, &products)).collect()
}
