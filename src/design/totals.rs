//! Sums of nodes over the rows, within cells. Their cost grows with the nodes, not their pairs.

use std::ops::Range;

use super::{BLOCK_ROWS, Column, Node, Plan, Reader, blocks};
use crate::error::Result;
use crate::numeric::double::Double;
use crate::numeric::matrix::require_space;
use crate::numeric::parallel;
use crate::numeric::simd::{MAX_LANES, vectorized};

/// The rows that one task sums, unless there are more sums than that to clear and merge.
const TASK_ROWS: usize = 64 * BLOCK_ROWS;

/// One node's sum in each of some cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Total {
    /// The node to sum.
    pub node: usize,
    /// The node that gives each row's cell. A row in none of them is left out.
    pub cell: usize,
    /// How many cells there are.
    pub cells: usize,
}

/// The sums of every total, one after another, over this many rows. If `is_precise`, they are
/// exact to double-double, as are the nodes' own sums, products and quotients.
pub fn totals(
    nodes: &[Node],
    wanted: &[Total],
    columns: &[Column],
    rows: usize,
    is_precise: bool,
) -> Result<Vec<Double>> {
    let roots: Vec<usize> = wanted.iter().flat_map(|total| [total.node, total.cell]).collect();
    let plan = Plan::for_nodes(nodes, &roots, columns, rows)?;
    let size = wanted.iter().fold(0, |size: usize, total| size.saturating_add(total.cells));
    require_space::<Double>(1, size, "sums")?;

    let work = |reader: &mut Reader, rows: Range<usize>| {
        let mut sums = vec![Double::ZERO; size];
        for block in blocks(rows) {
            reader.evaluate(block);
            let mut rest = &mut sums[..];
            for total in wanted {
                let own = rest.split_off_mut(..total.cells).expect("the size is their sum");
                add_block(reader, total, own, is_precise);
            }
        }
        Ok(sums)
    };
    let steps = plan.steps() + 2 * wanted.len();
    parallel::reduce(
        parallel::split(rows, TASK_ROWS.max(size / wanted.len().max(1)), BLOCK_ROWS),
        (0.5 * (rows * steps) as f64, size * size_of::<Double>()),
        || Reader::new(nodes, &plan, columns, rows, is_precise),
        work,
        |sums, later| sums.iter_mut().zip(later).for_each(|(sum, later)| *sum += later),
    )
}

fn add_block(reader: &Reader, total: &Total, sums: &mut [Double], is_precise: bool) {
    /// Up to this many cells, a vectorised sweep for each is quicker than one row at a time.
    const FEW_CELLS: usize = 4;
    let (values, cells) = (reader.value(total.node), reader.value(total.cell));
    let rows = reader.rows.len();
    if !is_precise && sums.len() <= FEW_CELLS && rows == reader.padded {
        for (cell, sum) in sums.iter_mut().enumerate() {
            *sum += sum_in_cell(values, cells, cell as f64).into();
        }
        return;
    }
    let errors = reader.error(total.node);
    for (row, (&value, &cell)) in values[..rows].iter().zip(cells).enumerate() {
        match sums.get_mut(cell as usize).filter(|_| cell >= 0.0) {
            Some(sum) if is_precise => *sum += Double::sum(value, errors.map_or(0.0, |e| e[row])),
            Some(sum) => sum.hi += value,
            None => {}
        }
    }
}

fn sum_in_cell(values: &[f64], cells: &[f64], cell: f64) -> f64 {
    vectorized! {
        let mut lanes = [0.0; MAX_LANES];
        for (values, cells) in values.chunks_exact(MAX_LANES).zip(cells.chunks_exact(MAX_LANES)) {
            for ((lane, &value), &own) in lanes.iter_mut().zip(values).zip(cells) {
                *lane += if own == cell { value } else { 0.0 };
            }
        }
        lanes.iter().sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Binary;

    #[test]
    fn rows_in_no_cell_are_left_out() {
        let rows = 40_003;
        let cell_of = |row: usize| [0.0, 1.0, 2.0, -1.0, f64::NAN, 9.0][row % 6];
        let cells: Vec<f64> = (0..rows).map(cell_of).collect();
        let values: Vec<f64> =
            (0..rows).map(|row| if row % 6 < 3 { row as f64 } else { f64::NAN }).collect();
        let columns = [&values, &cells].map(|x| Column::from(ndarray::aview1(x)));
        for (count, is_precise) in [(3, false), (3, true), (7, false)] {
            let wanted = [Total { node: 0, cell: 1, cells: count }];
            let sums = totals(&[Node::Input, Node::Input], &wanted, &columns, rows, is_precise);
            for (cell, sum) in sums.unwrap()[..3].iter().enumerate() {
                assert_eq!(sum.hi, (cell..rows).step_by(6).sum::<usize>() as f64);
            }
        }
    }

    #[test]
    fn precise_sums_keep_what_products_round_away() {
        let x = 2f64.powi(30) + 1.0;
        let nodes =
            [Node::Constant(x), Node::Binary(Binary::Multiply, [0, 0]), Node::Constant(0.0)];
        let sums = totals(&nodes, &[Total { node: 1, cell: 2, cells: 1 }], &[], 2, true).unwrap();
        assert_eq!((sums[0].hi, sums[0].lo), (2f64.powi(61) + 2f64.powi(32), 2.0));
    }
}
