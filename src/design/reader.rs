//! Reads a block of rows: fetches the inputs, evaluates the nodes and finds the complete rows.

mod absorb;
mod complete;

use std::ops::Range;

use complete::RowSet;

use super::abreast::Abreast;
use super::survey::{Scan, scan};
use super::{Ahead, Column, Node, Origin, Plan, Survey};
use crate::error::Result;
use crate::numeric::ROUNDOFF;
use crate::numeric::buffer::Buffer;
use crate::numeric::simd::{MAX_LANES, kernel};

/// Rows in a block. Ten columns of them, and their shifted copies, fit the first-level cache.
pub(crate) const BLOCK_ROWS: usize = 256;

/// The eighths of the next block that are fetched during the scan, if more arithmetic follows.
const BEFORE_KERNEL: usize = 3;

pub(crate) static ZEROS: [f64; BLOCK_ROWS] = [0.0; BLOCK_ROWS];

/// A block that inputs can be shifted into as they are scanned, which saves a second read.
pub(crate) struct Shortcut<'a> {
    pub block: &'a mut [f64],
    /// For each node, its value's index, or zero.
    pub value_of_node: &'a [usize],
    pub origins: &'a [Origin],
}

/// One thread's view of the current block. Its slices are padded to whole vectors with rows
/// that are never kept.
pub(crate) struct Reader<'a> {
    nodes: &'a [Node],
    plan: &'a Plan,
    columns: &'a [Column<'a>],
    /// The distance between nodes in `values` and `errors`.
    stride: usize,
    values: Buffer,
    /// The rounding errors of arithmetic nodes. Empty on the fast pass.
    errors: Buffer,
    /// For each node, its rows from this block on, in the user's own memory, if they need no conversion.
    borrowed: Vec<Option<&'a [f64]>>,
    /// Whether any column has been stored as `f32`.
    has_single: bool,
    scans: Vec<Scan>,
    /// For each input, the rows where it is missing. Empty until a block has any.
    gaps: Vec<RowSet>,
    keep: Buffer,
    /// If effects are absorbed, each row's level of each.
    levels: Vec<[u32; BLOCK_ROWS]>,
    pub rows: Range<usize>,
    pub padded: usize,
    pub kept: usize,
    /// Whether the block's inputs went through the shortcut.
    pub took_shortcut: bool,
    pub survey: Survey,
    /// The next block, which is fetched while this one is scanned.
    pub ahead: Ahead,
}

impl<'a> Reader<'a> {
    /// A reader for blocks of at most `most_rows` rows.
    pub fn new(
        nodes: &'a [Node],
        plan: &'a Plan,
        columns: &'a [Column<'a>],
        most_rows: usize,
        precise: bool,
    ) -> Self {
        let stride = stride_for(most_rows);
        let has_errors = precise && nodes.iter().any(Node::is_arithmetic);
        Self {
            nodes,
            plan,
            columns,
            stride,
            values: Buffer::zeros(nodes.len() * stride),
            errors: Buffer::zeros(if has_errors { nodes.len() * stride } else { 0 }),
            borrowed: vec![None; nodes.len()],
            has_single: columns.iter().any(|column| column.is_single),
            scans: vec![Scan::default(); nodes.len()],
            gaps: Vec::new(),
            keep: Buffer::zeros(stride),
            levels: plan
                .absorbing
                .iter()
                .flat_map(|x| &x.effects)
                .map(|_| [0; BLOCK_ROWS])
                .collect(),
            rows: 0..0,
            padded: 0,
            kept: 0,
            took_shortcut: false,
            survey: Survey::new(columns.len()),
            ahead: Ahead::with_reader_fetching(if plan.absorbing.is_some() {
                BEFORE_KERNEL
            } else {
                8
            }),
        }
    }

    /// Leaves most of the fetching to a kernel that follows, so that memory is never idle.
    pub fn before_kernel(self) -> Self {
        Self { ahead: Ahead::with_reader_fetching(BEFORE_KERNEL), ..self }
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// A node's values in the current block.
    #[inline(always)]
    pub fn value(&self, node: usize) -> &[f64] {
        &self.borrowed[node].unwrap_or_else(|| &self.values[node * self.stride..])[..self.padded]
    }

    /// What a node's values lack of the exact ones, if the pass carries that.
    #[inline(always)]
    pub fn error(&self, node: usize) -> Option<&[f64]> {
        (!self.errors.is_empty() && self.nodes[node].is_arithmetic())
            .then(|| &self.errors[node * self.stride..][..self.padded])
    }

    /// 1 in the complete rows and 0 in the others.
    #[inline(always)]
    pub fn keep(&self) -> &[f64] {
        &self.keep[..self.padded]
    }

    /// [`Self::keep`], unless every row is kept.
    #[inline(always)]
    pub fn mask(&self) -> Option<&[f64]> {
        (self.kept < self.padded).then(|| self.keep())
    }

    /// The range and sum of a node over the kept rows.
    #[inline(always)]
    pub(super) fn scan_of(&self, node: usize) -> Scan {
        match self.nodes[node] {
            Node::Input => self.scans[node],
            _ => scan(self.value(node), self.mask()),
        }
    }

    /// [`Self::keep`] less the rows in which the node `weight` is zero, if there are any.
    pub fn counted(&self, weight: Option<usize>) -> Option<Vec<f64>> {
        let weight = weight.filter(|&node| self.range(node).0 == 0.0)?;
        let rows = self.value(weight).iter().zip(self.keep());
        Some(rows.map(|(&weight, &keep)| if weight > 0.0 { keep } else { 0.0 }).collect())
    }

    /// A node's range and sum over some flagged rows, or else over the kept ones.
    pub fn scan_among(&self, node: usize, flags: Option<&[f64]>) -> Scan {
        if flags.is_some() { scan(self.value(node), flags) } else { self.scan_of(node) }
    }

    /// A node's least and greatest values in the kept rows.
    #[inline(always)]
    pub fn range(&self, node: usize) -> (f64, f64) {
        let scan = self.scan_of(node);
        (scan.min, scan.max)
    }

    /// The survey of the blocks since the last call.
    pub fn take_survey(&mut self) -> Survey {
        std::mem::replace(&mut self.survey, Survey::new(self.columns.len()))
    }

    /// Moves to a block of at most [`BLOCK_ROWS`] rows.
    pub fn read(&mut self, rows: Range<usize>, mut shortcut: Option<Shortcut>) -> Result<()> {
        let (last_was_whole, last_kept) = (self.kept == self.padded, self.kept);
        self.evaluate(rows);
        self.look_ahead();
        self.took_shortcut = shortcut.is_some();
        // Most data are clean, and the scans that a block needs anyway show whether it is.
        let mut is_clean = last_was_whole && self.plan.subset.is_none();
        if is_clean {
            self.kept = self.rows.len();
            self.keep[last_kept.min(self.kept)..self.kept].fill(1.0);
            self.keep[self.kept..self.padded].fill(0.0);
            is_clean = self.scan_inputs(shortcut.as_mut());
        }
        if !is_clean {
            self.find_complete_rows();
            if !self.scan_inputs(shortcut.as_mut()) {
                self.check_finite()?;
                self.rescan_gaps();
            }
        }
        self.survey.complete += self.kept as u64;
        let block = self.rows.start.wrapping_mul(self.columns.len());
        for &(input, node) in &self.plan.inputs {
            self.survey.add(input, block.wrapping_add(input), &self.scans[node]);
            if self.has_single
                && self.columns[input].is_single
                && self.survey.inputs[input].rounding == ROUNDOFF
            {
                self.survey.inputs[input].rounding =
                    Column::rounding(self.value(node), self.keep());
            }
        }
        if let Some(absorbing) = &self.plan.absorbing {
            self.absorb(absorbing);
        }
        Ok(())
    }

    /// Notes the memory of the block after the current one.
    fn look_ahead(&mut self) {
        self.ahead.clear();
        if self.rows.len() < BLOCK_ROWS {
            return;
        }
        // Rows of a matrix are worth fetching whole if a fair share of each is read.
        let widest = 4 * size_of::<f64>() * self.columns.len();
        let next = self.rows.end..self.rows.end + BLOCK_ROWS;
        for &(input, node) in &self.plan.inputs {
            match self.borrowed[node].and_then(|rest| rest.get(BLOCK_ROWS..2 * BLOCK_ROWS)) {
                Some(rest) => self.ahead.add(rest.as_ptr().addr(), size_of_val(rest)),
                None => self.columns[input].look_ahead(&next, widest, &mut self.ahead),
            }
        }
    }

    pub(super) fn evaluate(&mut self, rows: Range<usize>) {
        let (padded, stride) = (rows.len().next_multiple_of(MAX_LANES), self.stride);
        self.read_inputs(&rows);
        for (index, node) in self.nodes.iter().enumerate() {
            if !self.plan.needed[index] || matches!(node, Node::Input | Node::Net(_)) {
                continue;
            }
            let (earlier, out) = self.values.split_at_mut(index * stride);
            let out = &mut out[..padded];
            let value = |position: usize| match node.operands().get(position) {
                Some(&x) => &self.borrowed[x].unwrap_or(&earlier[x * stride..])[..padded],
                None => &[],
            };
            node.evaluate([value(0), value(1), value(2)], out);
            if !self.errors.is_empty() && node.is_arithmetic() {
                let (earlier, out) = self.errors.split_at_mut(index * stride);
                let error = |x: usize| match self.nodes[x].is_arithmetic() {
                    true => &earlier[x * stride..][..padded],
                    false => &ZEROS[..padded],
                };
                let errors = [error(node.operands()[0]), error(node.operands()[1])];
                node.evaluate_error([value(0), value(1)], errors, &mut out[..padded]);
            }
        }
        (self.rows, self.padded) = (rows, padded);
    }

    /// Borrows each input's rows, or else copies them.
    fn read_inputs(&mut self, rows: &Range<usize>) {
        let (len, stride) = (rows.len(), self.stride);
        let padded = len.next_multiple_of(MAX_LANES);
        let advance = rows.start.wrapping_sub(self.rows.start);
        let mut inputs = &self.plan.inputs[..];
        while let [(input, node), later @ ..] = inputs {
            let column = &self.columns[*input];
            // Looking into the column again would miss the cache, which the last block has filled.
            let rest = self.borrowed[*node].and_then(|rest| rest.get(advance..));
            let rest = rest.filter(|rest| len == BLOCK_ROWS && rest.len() >= len + MAX_LANES);
            self.borrowed[*node] = rest.or_else(|| column.borrow(rows));
            if self.borrowed[*node].is_none() {
                if let Some(four) = self.abreast(inputs) {
                    let out = &mut self.values[node * stride..];
                    match column.picks {
                        Some(picks) => four.pick(&picks[rows.clone()], out, stride),
                        None => four.read(rows, out, stride),
                    }
                    self.borrowed[*node..][..4].fill(None);
                    inputs = &inputs[4..];
                    continue;
                }
                let out = &mut self.values[node * stride..][..padded];
                column.read(rows, out);
                let last = out[len - 1];
                out[len..].fill(last);
            }
            inputs = later;
        }
    }

    /// The first four of some inputs, if they are neighbours both as nodes and in memory.
    #[inline(always)]
    fn abreast(&self, inputs: &[(usize, usize)]) -> Option<Abreast<'a>> {
        let four = inputs.first_chunk::<4>().filter(|four| four[3].1 == four[0].1 + 3)?;
        let picks = |place: usize| self.columns[four[place].0].picks.map(std::ptr::from_ref);
        let view =
            |at: usize| self.columns[four[at].0].as_plain().filter(|_| picks(at) == picks(0));
        Abreast::new([view(0)?, view(1)?, view(2)?, view(3)?])
    }

    /// Scans the kept rows, and says whether every input and variable is finite in them.
    fn scan_inputs(&mut self, shortcut: Option<&mut Shortcut>) -> bool {
        let shortcut = shortcut.map(|own| Shortcut { block: &mut *own.block, ..*own });
        let mut scans = std::mem::take(&mut self.scans);
        let mut total = scan_inputs(self, &mut scans, shortcut);
        self.scans = scans;
        for variable in &self.plan.variables[self.plan.first_computed..] {
            total += self.scan_of(variable.node).sum;
        }
        total.is_finite()
    }
}

kernel! {
    /// Scans each input, and returns the sum of them all.
    fn scan_inputs<'a>(simd: S, reader: &'a Reader<'a>, scans: &'a mut [Scan], shortcut: Option<Shortcut<'a>>) -> f64 {
        let (mut total, mut shortcut) = (0.0, shortcut);
        let mut lines = reader.ahead.first_in_parts(reader.plan.inputs.len());
        for &(_, node) in &reader.plan.inputs {
            lines.fetch_part();
            let values = reader.value(node);
            let scan = match &mut shortcut {
                Some(Shortcut { block, value_of_node, origins }) if value_of_node[node] > 0 => {
                    let value = value_of_node[node];
                    Scan::shifting(simd, values, reader.mask(), origins[value].shift, &mut block[value * reader.stride..])
                }
                _ => Scan::of(simd, values, reader.mask()),
            };
            total += scan.sum;
            scans[node] = scan;
        }
        total
    }
}

/// One more line than the rows need, so that columns do not compete for the same cache sets.
fn stride_for(most_rows: usize) -> usize {
    most_rows.min(BLOCK_ROWS).next_multiple_of(MAX_LANES) + MAX_LANES
}

/// The blocks of a range of rows.
pub(crate) fn blocks(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(BLOCK_ROWS).map(move |start| start..rows.end.min(start + BLOCK_ROWS))
}
