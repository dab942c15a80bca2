//! One node's value in every row, apart from any model.

use super::{BLOCK_ROWS, Column, Node, Plan, Reader, ZEROS, blocks};
use crate::error::Result;
use crate::numeric::double::Double;
use crate::numeric::parallel;
use crate::numeric::real::Real;

/// Writes one node's value for every row into `out`, with NaN where it is missing. In
/// double-double, sums, products and quotients keep what `f64` would round away.
pub fn evaluate<T: Real>(
    nodes: &[Node],
    node: usize,
    columns: &[Column],
    out: &mut [T],
) -> Result<()> {
    const CHUNK_ROWS: usize = 128 * BLOCK_ROWS;
    let (plan, rows) = (Plan::for_nodes(nodes, &[node], columns, out.len())?, out.len());
    let cost = (rows * plan.steps()) as f64;
    let reader = || Reader::new(nodes, &plan, columns, rows, T::IS_PRECISE);
    parallel::map(out.chunks_mut(CHUNK_ROWS).enumerate(), cost, reader, |reader, (chunk, out)| {
        let start = chunk * CHUNK_ROWS;
        for (block, out) in blocks(start..start + out.len()).zip(out.chunks_mut(BLOCK_ROWS)) {
            reader.evaluate(block);
            let exact = reader.value(node).iter().zip(reader.error(node).unwrap_or(&ZEROS));
            for (out, (&x, &error)) in out.iter_mut().zip(exact) {
                *out = if T::IS_PRECISE && x.is_finite() {
                    T::rounded(Double::sum(x, error))
                } else {
                    x.into()
                };
            }
        }
        Ok(())
    })?;
    Ok(())
}
