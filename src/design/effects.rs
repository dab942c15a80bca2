//! Absorbed effects, and the share of each value that they explain.

use std::cmp::Reverse;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::numeric::quad::Quad;
use crate::numeric::simd::prefetch;

/// Coefficients for each level of a factor, which are fitted but kept out of the model's columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Effect {
    /// The node that gives each row's level, from zero.
    pub node: usize,
    /// How many levels there are. Some may be in no row.
    pub levels: usize,
    /// Whether each level has an intercept.
    pub has_level: bool,
    /// The nodes on which each level has a slope. They are best centred, and of a size near one.
    pub slopes: Vec<usize>,
}

impl Effect {
    /// An intercept for each level.
    pub fn new(node: usize, levels: usize) -> Self {
        Self { node, levels, has_level: true, slopes: Vec::new() }
    }

    /// How many coefficients a level has.
    pub fn width(&self) -> usize {
        usize::from(self.has_level) + self.slopes.len()
    }

    /// How many coefficients there are. They run by level, with the intercept first in each.
    pub fn size(&self) -> usize {
        self.levels.saturating_mul(self.width())
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.slopes.is_empty()
    }

    /// What each of a level's coefficients multiplies: a node, or else one.
    pub(crate) fn multipliers(&self) -> impl Iterator<Item = Option<usize>> + Clone {
        self.has_level.then_some(None).into_iter().chain(self.slopes.iter().copied().map(Some))
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = usize> {
        self.slopes.iter().copied().chain([self.node])
    }
}

/// For each four values, an entry for each coefficient of an effect.
pub(crate) type Panels = Vec<Vec<Quad>>;

/// A value as it was before the effects' share was taken from it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unabsorbed {
    /// Its weighted mean. The shares are those of the value less this.
    pub mean: f64,
    /// The root of its weighted sum of squares about the mean.
    pub norm: f64,
    /// Its mean without the singletons.
    pub mean_in_fit: f64,
    /// Its norm without the singletons.
    pub norm_in_fit: f64,
    /// The norm of the error in its share.
    pub error: f64,
    /// The first effect that explains all of it, if one does.
    pub explained_by: Option<usize>,
}

/// What became of one effect.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AbsorbedEffect {
    /// The coefficients of each value on this effect. In place of those of the ones, they hold a
    /// combination that is within ±1 only in rows whose sum of effects can be estimated.
    pub(crate) shares: Panels,
    /// Their low halves, once they have been corrected.
    pub(crate) lows: Panels,
    /// Whether each level is in some row with a positive weight.
    pub is_seen: Vec<bool>,
    /// Whether each level has lost all its rows as singletons.
    pub is_emptied: Vec<bool>,
    /// The effect with which this one shares the most constants, if there is one.
    pub overlap: Option<Overlap>,
}

impl AbsorbedEffect {
    /// The levels that have a row in the fit.
    pub fn levels_in_fit(&self) -> impl Iterator<Item = usize> {
        (0..self.is_seen.len()).filter(|&level| self.is_seen[level] && !self.is_emptied[level])
    }
}

/// The connected sets of the levels of two effects. Each set has one constant too many.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overlap {
    /// The other effect.
    pub partner: usize,
    /// The set of each of this effect's levels, named by one of them.
    pub own_sets: Vec<u32>,
    /// The set of each of the partner's levels.
    pub partner_sets: Vec<u32>,
}

/// The regression of each of a layout's values on the effects alone.
#[derive(Clone, Debug)]
pub struct Absorption {
    /// One for each effect.
    pub effects: Vec<AbsorbedEffect>,
    /// One for each value, the ones first.
    pub values: Vec<Unabsorbed>,
    /// The degrees of freedom that the effects take.
    pub rank: u64,
    /// If not, the rank is an upper bound, from the effects taken in pairs.
    pub is_rank_exact: bool,
    /// Rows that are left out since they are alone in a level, or become so as others go.
    pub singletons: u64,
    /// The largest relative error that is left in a value net of its share.
    pub error: f64,
    /// Found only on request, by [`find_leverages`](crate::find_leverages).
    pub(crate) variances: OnceLock<Arc<dyn RowVariances>>,
}

/// The variance of the sum of a row's effects, at unit error variance.
pub(crate) trait RowVariances: Send + Sync {
    /// Adds it to each row of `out`, given each node's values.
    fn add<'a>(&self, effects: &[Effect], node: &dyn Fn(usize) -> &'a [f64], out: &mut [f64]);
}

impl fmt::Debug for dyn RowVariances {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("RowVariances")
    }
}

impl PartialEq for Absorption {
    fn eq(&self, other: &Self) -> bool {
        (&self.effects, &self.values) == (&other.effects, &other.values)
    }
}

impl Absorption {
    /// Whether the tables have the shapes that these effects and so many values need.
    pub(crate) fn suits(&self, effects: &[Effect], values: usize) -> bool {
        let suits = |(absorbed, effect): (&AbsorbedEffect, &Effect)| {
            absorbed.shares.len() == values.div_ceil(Quad::LANES)
                && [0, absorbed.shares.len()].contains(&absorbed.lows.len())
                && absorbed
                    .shares
                    .iter()
                    .chain(&absorbed.lows)
                    .all(|panel| panel.len() == effect.size())
                && [absorbed.is_seen.len(), absorbed.is_emptied.len()] == [effect.levels; 2]
                && absorbed
                    .is_seen
                    .iter()
                    .zip(&absorbed.is_emptied)
                    .all(|(seen, emptied)| seen >= emptied)
        };
        // A partner is larger, or as large and earlier, so no chain of them comes back.
        let place = |at: usize| effects.get(at).map(|effect| (Reverse(effect.size()), at));
        let has_partner = |(at, absorbed): (usize, &AbsorbedEffect)| {
            let partner = absorbed.overlap.as_ref().map(|overlap| place(overlap.partner));
            partner.is_none_or(|partner| partner.is_some() && partner < place(at))
        };
        self.values.len() == values
            && self.effects.iter().enumerate().all(has_partner)
            && self.effects.len() == effects.len()
            && self.effects.iter().zip(effects).all(suits)
    }
}

/// The integer in a float. Any other float gives some number too.
#[inline(always)]
pub(crate) fn as_code(value: f64) -> u32 {
    // Adding 2⁵² leaves the integer in the low bits, and vectorises where `as` does not.
    (value + 1.0 / f64::EPSILON).to_bits() as u32
}

/// Fetches some rows' entries of a table, if they lie too far apart to be in the cache already.
#[inline(always)]
pub(crate) fn fetch_scattered<T>(table: &[T], levels: &[u32], width: usize) {
    const CACHED: usize = 1 << 18;
    let sampled = levels.iter().step_by(61).map(|&level| level as usize * width * size_of::<T>());
    if sampled.clone().max() > sampled.min().map(|least| least + CACHED) {
        levels.iter().for_each(|&level| {
            prefetch(table.as_ptr().wrapping_add(level as usize * width).addr())
        });
    }
}
