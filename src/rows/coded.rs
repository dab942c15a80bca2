//! A design's coded columns, for estimators that bring their own coefficients.

use std::ops::Range;

use super::linear::Combination;
use super::{Role, blank_dropped_rows};
use crate::design::{BLOCK_ROWS, Block, Column, Layout, Origin, Plan, Reader, blocks};
use crate::error::{Error, Result, require};
use crate::numeric::buffer::Buffer;
use crate::numeric::double::Double;
use crate::numeric::parallel;
use crate::solve::Basis;

/// The rows in which a column is not zero, and its values there.
type SparseColumn = (Vec<u32>, Vec<f64>);

impl Layout {
    pub(crate) fn plan_for(&self, role: Role) -> &Plan {
        if role == Role::New { self.plan_for_new_rows() } else { &self.plan }
    }

    /// Writes the model's value under some coefficients, with its offset, for each row; NaN where
    /// a row is incomplete or, unless the rows are new, outside the subset.
    pub fn predict(
        &self,
        coefficients: &[f64],
        role: Role,
        columns: &[Column],
        out: &mut [f64],
    ) -> Result<()> {
        let (plan, origins) = (self.plan_for(role), vec![Origin::PLAIN; self.values()]);
        let basis = Basis::about(self, &origins, &self.design.model, 0)?;
        require(coefficients.len() == basis.width(), "each column needs a coefficient")?;
        require(
            plan.count_rows(&self.nodes, columns)? == out.len(),
            "the output has the wrong length",
        )?;
        let multipliers: Vec<Double> = coefficients.iter().map(|&x| x.into()).collect();
        let combination = Combination(basis.expand(&multipliers, self.columns));
        let (cost, chunk_rows) = ((out.len() * self.nodes.len()) as f64, 64 * BLOCK_ROWS);
        let scratch = || [BLOCK_ROWS; 2].map(Buffer::zeros);
        parallel::map(
            out.chunks_mut(chunk_rows).enumerate(),
            cost,
            scratch,
            |[hi, lo], (chunk, out)| {
                let first = chunk * chunk_rows;
                self.visit_blocks(
                    plan,
                    &origins,
                    columns,
                    first..first + out.len(),
                    |reader, block| {
                        let out = &mut out[reader.rows.start - first..reader.rows.end - first];
                        combination.apply(self, block, hi, lo);
                        out.copy_from_slice(&hi[..out.len()]);
                        if let Some(offset) = self.design.offset {
                            out.iter_mut()
                                .zip(reader.value(offset))
                                .for_each(|(x, offset)| *x += offset);
                        }
                        blank_dropped_rows(reader, out);
                    },
                )
            },
        )?;
        Ok(())
    }

    /// The model's columns and then the response, and each row's weight. A row that is not
    /// fitted has no entries and no weight.
    pub(crate) fn sparse_columns(
        &self,
        columns: &[Column],
    ) -> Result<(Vec<SparseColumn>, Vec<f64>)> {
        let (length, origins) = (self.count_rows(columns)?, vec![Origin::PLAIN; self.values()]);
        if length > u32::MAX as usize {
            return Err(Error::TooLarge { what: "rows held in memory", limit: u32::MAX as usize });
        }
        let basis = Basis::about(self, &origins, &self.design.model, 0)?;
        let users = basis.users(0..basis.columns.len(), self.columns);
        let mut entries = vec![SparseColumn::default(); basis.columns.len()];
        let mut weights = vec![0.0; length];
        self.visit_blocks(&self.plan, &origins, columns, 0..length, |reader, block| {
            let kept =
                || reader.rows.clone().enumerate().filter(|&(at, _)| reader.keep()[at] > 0.0);
            let mut add = |row: usize, full: usize, x: f64| {
                for &(column, multiplier) in users[full].iter().filter(|_| x != 0.0) {
                    entries[column].0.push(row as u32);
                    entries[column].1.push(multiplier.hi * x);
                }
            };
            for value in 0..self.values() {
                kept().for_each(|(at, row)| add(row, value, block.hi(value)[at]));
            }
            for (at, row) in kept() {
                block.visit_cells(self, at, |full, value| add(row, full, block.hi(value)[at]));
                weights[row] = self.design.weight.map_or(1.0, |node| reader.value(node)[at]);
            }
        })?;
        match weights.iter().position(|&weight| weight < 0.0) {
            Some(row) => Err(Error::NegativeWeight { row, value: weights[row] }),
            None => Ok((entries, weights)),
        }
    }

    /// Calls `visit` on each unweighted block of some rows, in order.
    pub(crate) fn visit_blocks(
        &self,
        plan: &Plan,
        origins: &[Origin],
        columns: &[Column],
        rows: Range<usize>,
        mut visit: impl FnMut(&Reader, &Block),
    ) -> Result<()> {
        let mut reader = Reader::new(&self.nodes, plan, columns, rows.len(), false);
        let mut block = Block::new(self, reader.stride(), false);
        for rows in blocks(rows) {
            parallel::check_interrupt()?;
            reader.read(rows, None)?;
            block.fill(self, &reader, origins, None)?;
            visit(&reader, &block);
        }
        Ok(())
    }
}
