//! Finding the rows that share their codes with others.

use crate::error::{Result, require};

/// Marks every row whose combination of codes is in another row too, and a few rows besides.
/// Two bits for each hash fit the cache, where a table of the combinations would not.
pub fn may_repeat(codes: &[&[i32]]) -> Result<Vec<bool>> {
    let rows = codes.first().map_or(0, |codes| codes.len());
    require(codes.iter().all(|codes| codes.len() == rows), "the columns differ in length")?;
    let mut keys = vec![0u32; rows];
    for codes in codes {
        let size = codes.iter().fold(0, |most, &code| most.max(code)) as u32 + 2;
        keys.iter_mut()
            .zip(*codes)
            .for_each(|(key, &code)| *key = key.wrapping_mul(size).wrapping_add(code as u32));
    }
    // Small keys are their own places, so that a balanced panel marks no row.
    let bits = (16 * rows).next_power_of_two().ilog2().min(31);
    let place =
        |key: u32| ((key ^ (key >> bits).wrapping_mul(0x9E37_79B9)) & ((1 << bits) - 1)) as usize;
    let mut seen = vec![[0u32; 2]; (1usize << bits).div_ceil(32)];
    for &key in &keys {
        let ([once, twice], bit) = (&mut seen[place(key) / 32], 1 << (place(key) % 32));
        *twice |= *once & bit;
        *once |= bit;
    }
    Ok(keys.iter().map(|&key| seen[place(key) / 32][1] >> (place(key) % 32) & 1 == 1).collect())
}
