//! A model's columns, written in terms of the moments' full columns.
//!
//! The solver works on *working* columns, which keep the moments' shift wherever an earlier
//! column, the *anchor*, can absorb it. The intercept anchors `x`, and `g` anchors `g:x`.

use std::ops::Range;
use std::sync::Arc;

use super::Blocks;
use crate::design::{Layout, Model, Origin, Term};
use crate::error::{Error, Result, require};
use crate::moments::Moments;
use crate::numeric::double::Double;

/// The user's column, times `scale`, is this working column plus `lift` times its anchor.
#[derive(Clone, Debug)]
pub(crate) struct WorkingColumn {
    entries: Range<usize>,
    /// The value that it multiplies; zero for the intercept and for indicators.
    pub value: usize,
    pub anchor: Option<usize>,
    pub lift: f64,
    pub scale: f64,
}

/// The working columns of a model, and then that of its response.
#[derive(Clone, Debug, Default)]
pub(crate) struct Basis {
    pub columns: Vec<WorkingColumn>,
    /// The columns of each term.
    pub terms: Vec<Range<usize>>,
    /// The levels that are eliminated one by one, if any are.
    pub blocks: Option<Arc<Blocks>>,
    /// Full columns and their multipliers.
    entries: Vec<(usize, Double)>,
}

impl Basis {
    pub fn new(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        Self::about(&moments.layout, &moments.origins, model, response)
    }

    /// The same, with blocks for a wide factor if that saves work.
    pub fn in_blocks(moments: &Moments, model: &Model, response: usize) -> Result<Self> {
        let mut basis = Self::new(moments, model, response)?;
        // The instruments must follow all the exogenous columns.
        let limit = model.instruments.as_ref().map_or(basis.width(), |instruments| {
            basis.terms[model.terms.len() - instruments.instrumented].start
        });
        basis.blocks = Blocks::choose(&moments.layout, &basis, limit);
        Ok(basis)
    }

    /// The same for another of the layout's responses.
    pub fn with_response(
        &self,
        moments: &Moments,
        intercept: bool,
        response: usize,
    ) -> Result<Self> {
        let own = Self::new(moments, &Model::new(intercept, Vec::new()), response)?;
        let mut basis = self.clone();
        basis.set_response(&own, own.width(), own.width());
        Ok(basis)
    }

    /// These of its columns, of which the last is the response. It has no terms.
    pub fn reordered(&self, columns: &[usize]) -> Self {
        let mut places = vec![None; self.columns.len()];
        columns.iter().enumerate().for_each(|(place, &column)| places[column] = Some(place));
        let moved = |&column: &usize| {
            let own = self.columns[column].clone();
            WorkingColumn { anchor: own.anchor.and_then(|anchor| places[anchor]), ..own }
        };
        let (columns, entries) = (columns.iter().map(moved).collect(), self.entries.clone());
        Self { columns, terms: Vec::new(), blocks: None, entries }
    }

    /// Without the terms from this one on.
    pub fn before(&self, term: usize) -> Self {
        let width = self.terms.get(term).map_or(self.width(), |columns| columns.start);
        let columns: Vec<usize> = (0..width).chain([self.width()]).collect();
        let (terms, blocks) = (self.terms[..term].to_vec(), self.blocks.clone());
        Self { terms, blocks, ..self.reordered(&columns) }
    }

    /// For values that are read about these origins.
    pub fn about(
        layout: &Layout,
        origins: &[Origin],
        model: &Model,
        response: usize,
    ) -> Result<Self> {
        require(response < layout.design.responses.len(), "there is no such response")?;
        require(
            layout.design.effects.is_empty() || layout.absorption().is_some(),
            "the effects are not absorbed yet",
        )?;
        let mut basis = Self {
            columns: Vec::with_capacity(layout.columns + 1),
            terms: Vec::with_capacity(model.terms.len()),
            blocks: None,
            entries: Vec::with_capacity(layout.columns + 1),
        };
        let intercept = model.intercept.then_some(0);
        if model.intercept {
            basis.push(origins, &[(0, 1.0)], (0, 0), None);
        }
        for (index, term) in model.terms.iter().enumerate() {
            let first = basis.columns.len();
            if let Some(group) = layout.group_of(term)? {
                let margin: Term =
                    term.iter().filter(|part| part.factor().is_some()).cloned().collect();
                let anchors = model.terms[..index].iter().position(|earlier| *earlier == margin);
                basis.push_crossed(
                    (layout, origins),
                    term,
                    group,
                    anchors.map(|term| basis.terms[term].start),
                )?;
            } else {
                for product in 0..layout.design.term_width(term) {
                    let value = layout.value_of(term, product)?;
                    basis.push(origins, &[(0, 1.0)], (value, value), intercept);
                }
            }
            basis.terms.push(first..basis.columns.len());
        }
        let value = layout.first_response() + response;
        basis.push(origins, &[(0, 1.0)], (value, value), intercept);
        Ok(basis)
    }

    /// The number of coefficients.
    pub fn width(&self) -> usize {
        self.columns.len() - 1
    }

    /// Adds a value times a combination of indicators. The value's own full column lies
    /// `position` past each indicator's.
    fn push(
        &mut self,
        origins: &[Origin],
        indicators: &[(usize, f64)],
        (value, position): (usize, usize),
        anchor: Option<usize>,
    ) {
        let (start, origin) = (self.entries.len(), origins[value]);
        let lift = origin.shift * origin.scale;
        self.entries.extend(indicators.iter().map(|&(ones, x)| (ones + position, x.into())));
        let anchor = anchor.filter(|_| lift != 0.0);
        if anchor.is_none() && lift != 0.0 {
            self.entries
                .extend(indicators.iter().map(|&(ones, x)| (ones, Double::product(x, lift))));
        }
        let entries = start..self.entries.len();
        self.columns.push(WorkingColumn { entries, value, anchor, lift, scale: origin.scale });
    }

    fn push_crossed(
        &mut self,
        (layout, origins): (&Layout, &[Origin]),
        term: &Term,
        group: usize,
        first_anchor: Option<usize>,
    ) -> Result<()> {
        let design = &layout.design;
        let group = &layout.groups[group];
        let codings: Vec<_> =
            term.iter().map(|part| design.coding_of(part)).collect::<Result<_>>()?;
        // The group may cross more factors than the term, which then takes all their levels.
        let mut first_cells = vec![(group.first_column, 1.0)];
        for &factor in group.factors.iter().filter(|&&f| term.iter().all(|x| x.factor() != Some(f)))
        {
            let stride = group.values.len() * layout.stride(group, factor);
            let steps = (0..design.factors[factor].levels).map(|level| level * stride);
            first_cells = steps
                .flat_map(|step| first_cells.iter().map(move |&(at, x)| (at + step, x)))
                .collect();
        }
        let (mut indicators, mut crossed) = (Vec::new(), Vec::new());
        let mut found = None;
        for column in 0..design.term_width(term) {
            indicators.clone_from(&first_cells);
            // The column's index splits into one among the products and one among the codings.
            let (mut rest, mut product, mut coded) = (column, (0, 1), (0, 1));
            for (part, coding) in term.iter().zip(&codings) {
                let width = design.width_of(part);
                let (index, step) = if part.factor().is_some() { &mut coded } else { &mut product };
                (*index, *step) = (*index + *step * (rest % width), *step * width);
                if let Some(factor) = part.factor() {
                    let stride = group.values.len() * layout.stride(group, factor);
                    let cross = |&(at, x): &(usize, f64)| {
                        coding[rest % width]
                            .iter()
                            .map(move |&(level, y)| (at + level * stride, x * y))
                    };
                    crossed.clear();
                    crossed.extend(indicators.iter().flat_map(cross));
                    std::mem::swap(&mut indicators, &mut crossed);
                }
                rest /= width;
            }
            let value = match found {
                Some((known, value)) if known == product.0 => value,
                _ => found.insert((product.0, layout.value_of(term, product.0)?)).1,
            };
            let position = group.values.iter().position(|&known| known == value);
            let position = position.ok_or(Error::Invalid("the moments lack a term's products"))?;
            self.push(
                origins,
                &indicators,
                (value, position),
                first_anchor.map(|first| first + coded.0),
            );
        }
        Ok(())
    }

    /// Takes a column of another basis for the response. The two share their first columns.
    pub fn set_response(&mut self, other: &Self, column: usize, shared: usize) {
        let (start, last) = (self.entries.len(), self.width());
        self.entries.extend(other.entries(column));
        let mut own = WorkingColumn { entries: start..self.entries.len(), ..other.columns[column] };
        if own.anchor.is_some_and(|anchor| anchor >= shared) {
            (own.anchor, own.lift) = (None, 0.0);
        }
        self.columns[last] = own;
    }

    /// Makes a column any combination of the full columns, with no shift to undo.
    pub fn set_entries(&mut self, column: usize, combination: &[Double]) {
        let start = self.entries.len();
        self.entries.extend(combination.iter().copied().enumerate().filter(|(_, x)| x.hi != 0.0));
        let own = &mut self.columns[column];
        (own.entries, own.anchor, own.lift) = (start..self.entries.len(), None, 0.0);
    }

    /// Adds such a column before the response. Its errors count as those of `value`.
    pub fn insert_last(&mut self, combination: &[Double], value: usize) {
        let own = WorkingColumn { entries: 0..0, value, anchor: None, lift: 0.0, scale: 1.0 };
        self.columns.insert(self.width(), own);
        self.set_entries(self.width() - 1, combination);
    }

    /// For each of `count` full columns, those of some working columns that it is a part of.
    pub fn users(&self, columns: Range<usize>, count: usize) -> Vec<Vec<(usize, Double)>> {
        let mut users = vec![Vec::new(); count];
        for column in columns {
            self.entries(column).iter().for_each(|&(at, x)| users[at].push((column, x)));
        }
        users
    }

    /// A working column as a combination of `count` full columns.
    pub fn combination(&self, column: usize, count: usize) -> Vec<Double> {
        let mut full = vec![Double::ZERO; count];
        self.entries(column).iter().for_each(|&(at, x)| full[at] += x);
        full
    }

    /// The full columns that make up a working column.
    #[inline(always)]
    pub fn entries(&self, column: usize) -> &[(usize, Double)] {
        &self.entries[self.columns[column].entries.clone()]
    }

    /// The entries that hold the column's own value, without those that undo its shift.
    pub fn shifted_entries(&self, column: usize) -> &[(usize, Double)] {
        let (entries, WorkingColumn { anchor, lift, .. }) =
            (self.entries(column), &self.columns[column]);
        if anchor.is_none() && *lift != 0.0 { &entries[..entries.len() / 2] } else { entries }
    }

    /// A combination of working columns as one of `count` full columns.
    #[inline(always)]
    pub fn expand(&self, multipliers: &[Double], count: usize) -> Vec<Double> {
        let mut full = vec![Double::ZERO; count];
        for (column, &multiplier) in multipliers.iter().enumerate() {
            for &(at, x) in self.entries(column) {
                full[at] += multiplier * x;
            }
        }
        full
    }

    /// A working column's cross-product with something, given those of the full columns.
    #[inline(always)]
    pub fn contract(&self, column: usize, full: &[Double]) -> Double {
        match self.entries(column) {
            &[(at, x)] if x == 1.0.into() => full[at],
            entries => {
                let mut sum = Double::ZERO;
                for &(at, x) in entries {
                    sum += x * full[at];
                }
                sum
            }
        }
    }
}
