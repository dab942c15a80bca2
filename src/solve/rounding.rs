//! How the rounding of `f32` inputs carries into a model's columns.
//!
//! An input that a formula transforms moves all its columns together: `t` and `t^2` stay exact
//! functions of one another, however `t` was rounded. So each column records its change at a few
//! trial points, and a combination of columns sums those changes before it takes their norm.

use std::collections::BTreeMap;

use super::basis::Basis;
use super::gram::Norms;
use crate::design::{InputSummary, Node};
use crate::moments::Moments;
use crate::numeric::{ROUNDOFF, scramble};

/// Trial points for each input: half below its mean and half above.
const POINTS: usize = 16;

type Trial = [f64; POINTS];

/// How a column changes when one input is rounded. The norm of `changes` is that over its rows.
#[derive(Clone, Debug)]
pub(crate) struct Carried {
    /// The input's node, and the full column that marks the rows. Equal sources move together.
    source: (usize, usize),
    changes: Trial,
}

/// For each source of rounding, the norm of the change in a combination of columns.
#[inline(always)]
pub(super) fn carried_norms(multipliers: impl Iterator<Item = f64>, norms: &[Norms]) -> Vec<f64> {
    let mut rounded =
        multipliers.zip(norms).filter(|&(x, norms)| x != 0.0 && norms.rounding > 0.0).peekable();
    if rounded.peek().is_none() {
        return Vec::new();
    }
    let (mut alone, mut together) = (Vec::new(), BTreeMap::<_, Trial>::new());
    for (x, norms) in rounded {
        if norms.carried.is_empty() {
            alone.push(x.abs() * norms.rounding);
        }
        for Carried { source, changes } in &norms.carried {
            let sums = together.entry(*source).or_default();
            sums.iter_mut().zip(changes).for_each(|(sum, change)| *sum += x * change);
        }
    }
    alone.extend(together.values().map(norm));
    alone
}

fn norm(changes: &Trial) -> f64 {
    changes.iter().map(|x| x * x).sum::<f64>().sqrt()
}

/// Fills in [`Norms::rounding`] and [`Norms::carried`].
pub(super) fn add_roundings(moments: &Moments, basis: &Basis, norms: &mut [Norms]) {
    let layout = &*moments.layout;
    let inputs = || layout.input_nodes().zip(&moments.survey.inputs);
    for (input, summary) in inputs().filter(|(_, summary)| summary.rounding > ROUNDOFF) {
        let mut computed = layout.nodes.iter().filter(|node| !matches!(node, Node::Net(_)));
        let is_transformed = computed.any(|node| node.operands().contains(&input));
        let changes = is_transformed.then(|| changes_with(moments, input, summary));
        for (index, column) in basis.columns.iter().enumerate().filter(|(_, c)| c.value > 0) {
            let (node, own) = (layout.gross_node(column.value), &mut norms[index]);
            match &changes {
                None if node == input => own.rounding = summary.rounding * own.stored,
                Some(changes) if norm(&changes[node]) > 0.0 => {
                    let cells = basis.shifted_entries(index).iter();
                    let marks = || cells.clone().map(|&(at, x)| (moments.indicator_of(at), x.hi));
                    let weight: f64 = marks().map(|(at, x)| x * x * moments.squares(at)).sum();
                    let changes = changes[node].map(|x| x * column.scale * weight.sqrt());
                    let source = (input, marks().next_back().map_or(0, |(at, _)| at));
                    own.rounding += norm(&changes);
                    own.carried.push(Carried { source, changes });
                }
                _ => {}
            }
        }
    }
}

/// Each node's change at the trial points when one input moves by its rounding, weighted so that
/// the norm is a root mean square. The moments keep only each input's range and mean.
fn changes_with(moments: &Moments, input: usize, summary: &InputSummary) -> Vec<Trial> {
    let (layout, rows) = (&*moments.layout, moments.survey.complete as f64);
    let mut before = vec![[0.0; POINTS]; layout.nodes.len()];
    for (node, &InputSummary { min, max, sum, .. }) in
        layout.input_nodes().zip(&moments.survey.inputs)
    {
        let mean = sum.hi / rows;
        // The other inputs vary by about a standard deviation, since a product needs their size.
        let spread = ((mean - min) * (max - mean)).max(0.0).sqrt() / 2.0;
        before[node] = std::array::from_fn(|point| {
            let place = (2 * point + 1) as f64 / POINTS as f64 - 1.0;
            let sign = if scramble((node * POINTS + point) as u64) & 64 == 0 { 1.0 } else { -1.0 };
            match node == input {
                true => mean + place * if place < 0.0 { mean - min } else { max - mean },
                false => (mean + sign * spread).max(min).min(max),
            }
        });
    }
    let mut after = before.clone();
    after[input] = after[input].map(|x| x + x * summary.rounding);
    evaluate(&layout.nodes, &mut before);
    evaluate(&layout.nodes, &mut after);
    // These weights keep the input's mean, so that a far outlier counts as the few rows that it is.
    let above = (summary.sum.hi / rows - summary.min) / (summary.max - summary.min);
    let above = if above.is_finite() { above.clamp(0.0, 1.0) } else { 0.5 };
    let change = |(after, before): (&Trial, &Trial)| {
        std::array::from_fn(|point| {
            let share = if 2 * point < POINTS { 1.0 - above } else { above };
            let change = (after[point] - before[point]) * (2.0 * share / POINTS as f64).sqrt();
            if change.is_finite() { change } else { 0.0 }
        })
    };
    after.iter().zip(&before).map(change).collect()
}

fn evaluate(nodes: &[Node], values: &mut [Trial]) {
    for (index, node) in nodes.iter().enumerate() {
        let (earlier, own) = values.split_at_mut(index);
        let operand = |at: usize| node.operands().get(at).map_or(&[][..], |&x| &earlier[x]);
        node.evaluate([operand(0), operand(1), operand(2)], &mut own[0]);
    }
}
