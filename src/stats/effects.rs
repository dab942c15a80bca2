//! What a fit says of its absorbed effects.

use crate::fit::Fit;
use crate::numeric::double::Double;
use crate::numeric::quad::Quad;

impl Fit {
    /// The coefficients of each absorbed effect, by level, and a constant that goes with them.
    /// They are one solution among many: only their sum in a row that can be estimated is fixed.
    pub fn effects(&self) -> (Vec<Vec<f64>>, f64) {
        let Some(absorption) = self.absorption() else { return (Vec::new(), 0.0) };
        let (decomposition, count) = (&self.decomposition, self.moments.layout.values());
        // The effects' part of the response is their share of the residual's parts.
        let residual = decomposition.basis.expand(&decomposition.residual, count);
        let (mut multiples, mut constant) = (vec![0.0; count], Double::ZERO);
        for value in 1..count {
            let multiple =
                residual[value].scaled(self.moments.origins[value].scale / self.response_scale());
            multiples[value] = multiple.hi;
            constant += multiple * absorption.values[value].mean.into();
        }
        let combined = absorption.effects.iter().map(|effect| {
            let mut sums = vec![0.0; effect.shares[0].len()];
            for (panel, shares) in effect.shares.iter().enumerate() {
                let multiples = Quad::of_panel(&multiples, panel);
                sums.iter_mut()
                    .zip(shares)
                    .for_each(|(sum, &x)| *sum += (x * multiples).0.iter().sum::<f64>());
            }
            sums
        });
        (combined.collect(), constant.hi)
    }

    /// The aliased columns that the effects explain with no other column's help. Each comes with
    /// the first effect that does so alone, if there is one.
    pub fn explained_columns(&self) -> Vec<(usize, Option<usize>)> {
        let Some(absorption) = self.absorption() else { return Vec::new() };
        let alone = self.relations().iter().filter(|relation| relation.multiples.is_empty());
        let explained = |column: usize| {
            let gross = &absorption.values[self.decomposition.basis.columns[column].value];
            (gross.norm > 0.0 || gross.mean != 0.0).then_some((column, gross.explained_by))
        };
        alone.filter_map(|relation| explained(relation.column)).collect()
    }
}
