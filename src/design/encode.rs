//! Turns text or numbers into level codes.

use std::hash::Hash;

use foldhash::HashMap;

use crate::error::Result;
use crate::numeric::parallel;

/// Keys in order of first appearance.
struct Dictionary<K> {
    codes: HashMap<K, i32>,
    keys: Vec<K>,
}

impl<K: Copy + Eq + Hash> Dictionary<K> {
    fn new() -> Self {
        Self { codes: HashMap::default(), keys: Vec::new() }
    }

    #[inline(always)]
    fn code(&mut self, key: K) -> i32 {
        match self.codes.get(&key) {
            Some(&code) => code,
            None => self.insert(key),
        }
    }

    #[cold]
    fn insert(&mut self, key: K) -> i32 {
        let code = self.keys.len() as i32;
        self.codes.insert(key, code);
        self.keys.push(key);
        code
    }
}

/// Codes the keys of consecutive pieces of a column, in order of first appearance and with -1
/// for missing ones, and returns the distinct keys. Pieces are coded in parallel.
pub fn encode<K, I>(pieces: Vec<I>, codes: &mut [i32]) -> Result<Vec<K>>
where
    K: Copy + Eq + Hash + Send,
    I: ExactSizeIterator<Item = Option<K>> + Send,
{
    let rows = codes.len() as f64;
    let mut rest = codes;
    let tasks = pieces.into_iter().map(|piece| {
        let codes = rest.split_off_mut(..piece.len()).expect("there is a code for every key");
        (piece, codes)
    });
    let coded = parallel::map(
        tasks,
        3.0 * rows,
        || (),
        |(), (piece, codes)| {
            let mut own = Dictionary::new();
            for (code, key) in codes.iter_mut().zip(piece) {
                *code = key.map_or(-1, |key| own.code(key));
            }
            Ok((own, codes))
        },
    )?;

    let mut coded = coded.into_iter();
    let mut shared = coded.next().map_or_else(Dictionary::new, |(first, _)| first);
    let translations = coded.map(|(own, codes)| {
        let shared_codes = own.keys.into_iter().map(|key| shared.code(key));
        (std::iter::once(-1).chain(shared_codes).collect::<Vec<_>>(), codes)
    });
    parallel::map(
        translations,
        rows / 2.0,
        || (),
        |(), (table, codes)| {
            codes.iter_mut().for_each(|code| *code = table[(*code + 1) as usize]);
            Ok(())
        },
    )?;
    Ok(shared.keys)
}
