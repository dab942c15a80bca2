//! The one pass from rows to moments.

use std::ops::Range;
use std::sync::Arc;

use super::by_level::LevelTally;
use super::cells::CellSums;
use super::dense::DenseSums;
use super::{Moments, Precision, Weights};
use crate::design::{BLOCK_ROWS, Block, Column, Effect, Layout, Origin, Reader, Survey, blocks};
use crate::error::{Error, Result};
use crate::fingerprint::{Fingerprint, Fingerprinter};
use crate::numeric::double::Double;
use crate::numeric::{parallel, power_of_two_below, triangle};

/// Mean squares in this range leave room for double-double products of their inverses.
const SAFE_SQUARES: Range<f64> = 1e-120..1e120;
/// A total weight, or a sum of squares, outside this range loses its low half or overflows.
const SAFE_WEIGHT: Range<f64> = 1e-230..1e280;
/// Sums about a shift that are this many times those about the mean have lost digits for nothing.
/// The first block of a chunk gives such a shift only where its rows weigh next to nothing.
const SWAMPED: f64 = 1e8;
/// A chunk's work is at least this many times the cost of merging its sums.
const WORK_PER_MERGE: f64 = 30.0;
/// Nanoseconds of work beside which the start of a chunk costs nothing.
const LONG_CHUNK: f64 = 4e6;

impl Moments {
    /// Sums every row of the columns, one column for each input node.
    pub fn new(layout: &Arc<Layout>, columns: &[Column], precision: Precision) -> Result<Self> {
        let rows = layout.count_rows(columns)?;
        Self::of_rows(layout, columns, &(0..rows), precision)
    }

    /// The same, with the fingerprint of some columns. Those that are also summed are read once.
    pub fn with_fingerprint(
        layout: &Arc<Layout>,
        columns: &[Column],
        precision: Precision,
        watched: &[Column],
    ) -> Result<(Self, Fingerprint)> {
        let rows = &(0..layout.count_rows(columns)?);
        Fingerprint::check(watched, rows.end)?;
        Pass { layout, columns, rows, precision, origins: None, watched: Some(watched) }.sum()
    }

    /// Sums some rows of columns that have been checked against the layout.
    pub(crate) fn of_rows(
        layout: &Arc<Layout>,
        columns: &[Column],
        rows: &Range<usize>,
        precision: Precision,
    ) -> Result<Self> {
        Ok(Pass { layout, columns, rows, precision, origins: None, watched: None }.sum()?.0)
    }

    /// Refuses moments that cannot be solved, though they may still merge with others.
    pub(crate) fn require_weight(&self) -> Result<()> {
        match self.n() {
            0 => Err(Error::NoRows),
            _ if self.total_weight() < SAFE_WEIGHT.start => Err(Error::Overflow),
            _ => Ok(()),
        }
    }

    fn is_in_safe_range(&self) -> bool {
        let total = self.total_weight();
        let is_safe = |(&squares, origin): (&f64, &Origin)| {
            let raw = squares / total + origin.shift * origin.shift;
            SAFE_SQUARES.contains(&raw) && SAFE_WEIGHT.contains(&(raw * total))
        };
        total == 0.0 || self.magnitudes.iter().zip(&self.origins).all(is_safe)
    }

    /// Whether light rows have drawn a shift far from the rows that carry the weight.
    fn is_swamped(&self) -> bool {
        let is_swamped = |value: usize| {
            let (squares, total) = (self.squares(value), self.product(value, 0).hi);
            let centred = squares - total / self.total_weight() * total;
            self.magnitudes[value].max(squares) > SWAMPED * centred
        };
        self.layout.design.weight.is_some() && (1..self.layout.values()).any(is_swamped)
    }

    pub(super) fn empty(layout: &Arc<Layout>, precision: Precision, survey: Survey) -> Self {
        let least = if layout.design.weight.is_some() { f64::MAX } else { 1.0 };
        Self {
            layout: layout.clone(),
            precision,
            origins: vec![Origin::PLAIN; layout.values()],
            magnitudes: vec![0.0; layout.values()],
            sums: vec![Double::ZERO; layout.sums],
            pinned: Vec::new(),
            by_level: None,
            seen: layout
                .design
                .factors
                .iter()
                .map(|factor| vec![factor.keeps_levels; factor.levels])
                .collect(),
            weights: Weights { zeros: 0, least, sum_of_logs: 0.0 },
            survey,
        }
    }

    /// Takes the sums with the ones from a factor's cells, which are nearly exact. Otherwise the
    /// rounding error of a whole column would fall on the baseline level alone.
    pub(super) fn take_totals_from_cells(&mut self) {
        let (Some(group), values) = (self.layout.groups.first(), self.layout.values()) else {
            return;
        };
        let (dense, tables) = self.sums.split_at_mut(triangle(values));
        for value in 0..values {
            let cells = tables.chunks(group.values.len() * values).take(group.cells);
            dense[triangle(value)] = cells.fold(Double::ZERO, |total, cell| total + cell[value]);
        }
    }
}

struct Pass<'a> {
    layout: &'a Arc<Layout>,
    columns: &'a [Column<'a>],
    rows: &'a Range<usize>,
    precision: Precision,
    /// For a second try: the scales, and if there are weights, the shifts of every chunk.
    origins: Option<&'a [Origin]>,
    /// The columns to fingerprint on the way.
    watched: Option<&'a [Column<'a>]>,
}

/// What one thread reuses from chunk to chunk.
struct Workspace<'a> {
    reader: Reader<'a>,
    block: Block,
    dense: DenseSums,
    cells: Option<Box<CellSums>>,
    fingerprinter: Option<Fingerprinter<'a>>,
}

impl<'a> Pass<'a> {
    fn sum(self) -> Result<(Moments, Fingerprint)> {
        let (mut moments, fingerprint) = self.run()?;
        let is_swamped = moments.is_swamped();
        if is_swamped || !moments.is_in_safe_range() {
            // Extreme units and weights are rare, so only they pay for a look at all the rows.
            let origins = self.safe_origins()?;
            if is_swamped || origins.iter().any(|origin| origin.scale != 1.0) {
                moments = Pass { origins: Some(&origins), watched: None, ..self }.run()?.0;
            }
        }
        if !moments.magnitudes.iter().all(|&squares| squares < SAFE_WEIGHT.end) {
            return Err(Error::Overflow);
        }
        if self.precision == Precision::Fast {
            moments.centre();
        }
        Ok((moments, fingerprint))
    }

    fn reader(&self) -> Reader<'a> {
        let is_precise = self.precision == Precision::Precise;
        Reader::new(
            &self.layout.nodes,
            &self.layout.plan,
            self.columns,
            self.rows.len(),
            is_precise,
        )
    }

    fn run(&self) -> Result<(Moments, Fingerprint)> {
        let layout = self.layout;
        let is_precise = self.precision == Precision::Precise;
        let row_cost = layout.row_cost() * if is_precise { 3.0 } else { 1.0 };
        let chunk_cost = parallel::WORK_PER_THREAD.max(WORK_PER_MERGE * 3.0 * layout.sums as f64);
        let workspace = || {
            let reader = self.reader().before_kernel();
            Workspace {
                block: Block::new(layout, reader.stride(), is_precise),
                dense: DenseSums::new(layout, is_precise),
                cells: (!layout.groups.is_empty())
                    .then(|| Box::new(CellSums::new(layout, reader.stride()))),
                fingerprinter: self.watched.map(Fingerprinter::new),
                reader,
            }
        };
        // A chunk starts cold, so a large pass has longer ones, though enough for many threads.
        let long = (self.rows.len() / 64).min((LONG_CHUNK / row_cost) as usize);
        let mut least = ((chunk_cost / row_cost) as usize).max(long);
        if chunk_cost > 100.0 * parallel::WORK_PER_THREAD {
            // One large merge is a small price for a second thread.
            least = least.min((self.rows.len() / 2).max(least / 8));
        }
        let mut bytes = size_of::<Double>() * layout.sums + 1024;
        if layout.sums_levels {
            let size: usize = layout.design.effects.iter().map(Effect::size).sum();
            (least, bytes) = (
                least.max(LevelTally::least_rows(size, self.rows.len())),
                bytes + 8 * size * layout.values(),
            );
        }
        parallel::reduce(
            parallel::split(self.rows.len(), least, BLOCK_ROWS),
            (row_cost * self.rows.len() as f64, bytes),
            workspace,
            |workspace, chunk| self.sum_chunk(workspace, chunk),
            |(moments, fingerprint), later| {
                moments.add(later.0);
                fingerprint.append(&later.1);
            },
        )
    }

    /// Each chunk has its own shifts, so sorted or drifting data cost no digits.
    fn sum_chunk(
        &self,
        workspace: &mut Workspace<'a>,
        chunk: Range<usize>,
    ) -> Result<(Moments, Fingerprint)> {
        let (layout, Workspace { reader, block, dense, cells, fingerprinter }) =
            (self.layout, workspace);
        let mut moments = Moments::empty(layout, self.precision, Survey::default());
        if let Some(origins) = self.origins {
            moments.origins.copy_from_slice(origins);
        }
        let is_shift_given = self.origins.is_some() && layout.design.weight.is_some();
        // Only a wide model has chunks long enough to keep Ctrl-C waiting.
        let is_slow = layout.row_cost() * chunk.len() as f64 > 1e7;
        let mut by_level = layout.sums_levels.then(|| LevelTally::new(layout, chunk.len()));
        for rows in blocks(self.rows.start + chunk.start..self.rows.start + chunk.end) {
            if is_slow {
                parallel::check_interrupt()?;
            }
            let has_shifts = is_shift_given || reader.survey.complete > moments.weights.zeros;
            // A precise pass seldom shifts, so it tries the shortcut before it knows.
            let is_plain = (has_shifts || block.is_unrounded()) && layout.design.weight.is_none();
            let shortcut = block.shortcut(layout, &moments.origins).filter(|_| is_plain);
            reader.read(rows.clone(), shortcut)?;
            if let Some(fingerprinter) = fingerprinter {
                fingerprinter.add(&rows);
            }
            if reader.kept == 0 {
                continue;
            }
            if let Some(weight) = layout.design.weight {
                moments.weights.add(reader, weight)?;
            }
            if !has_shifts {
                block.choose_shifts(layout, reader, &mut moments.origins);
                reader.took_shortcut &= block.shortcut(layout, &moments.origins).is_some();
            }
            block.fill(layout, reader, &moments.origins, layout.design.weight)?;
            dense.add(block, &reader.ahead, &mut moments.sums);
            if let Some(cells) = cells {
                cells.add(layout, block, &mut moments.sums);
            }
            if let Some(tally) = &mut by_level {
                tally.add(layout, reader, block)?;
            }
            for (factor, seen) in moments.seen.iter_mut().enumerate() {
                if seen.len() <= BLOCK_ROWS && !seen.contains(&false) {
                    continue;
                }
                for (&level, &keep) in block.levels(layout, factor).iter().zip(reader.keep()) {
                    if keep > 0.0 {
                        seen[level as usize] = true;
                    }
                }
            }
        }
        dense.flush(&mut moments.sums);
        if let Some(cells) = cells {
            cells.flush(layout, &mut moments.sums);
            moments.take_totals_from_cells();
        }
        moments.survey = reader.take_survey();
        moments.by_level = by_level.map(|tally| tally.into_sums(layout));
        for value in 0..layout.values() {
            moments.magnitudes[value] = moments.product(value, value).hi;
        }
        Ok((moments, fingerprinter.as_mut().map(Fingerprinter::take).unwrap_or_default()))
    }

    /// For each value, a power of two that brings it near one, if it is far from that. With
    /// weights, its shift is its value in the heaviest row, and rows of zero weight do not count.
    fn safe_origins(&self) -> Result<Vec<Origin>> {
        let (layout, mut reader, mut heaviest) = (self.layout, self.reader(), 0.0);
        let (mut shifts, mut largest) = (vec![0.0; layout.values()], vec![0.0f64; layout.values()]);
        for rows in blocks(self.rows.clone()) {
            parallel::check_interrupt()?;
            reader.read(rows, None)?;
            let (keep, weights) =
                (reader.keep(), layout.design.weight.map(|node| reader.value(node)));
            let counted = reader.counted(layout.design.weight);
            for (largest, &node) in largest[1..].iter_mut().zip(&layout.value_nodes) {
                let scan = reader.scan_among(node, counted.as_deref());
                *largest = largest.max(scan.max).max(-scan.min);
            }
            for (row, &weight) in weights.unwrap_or_default().iter().enumerate() {
                if keep[row] > 0.0 && weight > heaviest {
                    heaviest = weight;
                    let values = layout.value_nodes.iter().map(|&node| reader.value(node)[row]);
                    shifts[1..].iter_mut().zip(values).for_each(|(shift, x)| *shift = x);
                }
            }
        }
        // Within the first range, even fourth powers are safe. The second keeps a scale finite.
        let scale = |largest: f64| match largest {
            0.0 | 1e-30..1e30 => 1.0,
            _ => 1.0 / power_of_two_below(largest.clamp(1e-300, 1e300)),
        };
        let origin = |(shift, largest)| Origin { shift, scale: scale(largest) };
        Ok(shifts.into_iter().zip(largest).map(origin).collect())
    }
}
