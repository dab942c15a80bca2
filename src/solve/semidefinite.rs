//! The root of a covariance that may be singular, and whose rounding errors are known.

use ndarray::{Array2, ArrayView2, Axis, s};

use super::Arrangement;
use crate::error::{Result, require};
use crate::numeric::matrix::{entries, product, zeros};
use crate::numeric::parallel;
use crate::numeric::real::{Real, subtract_multiple};
use crate::numeric::simd::vectorized;

/// Rows that are found before the later ones are updated by a matrix product.
const PANEL: usize = 64;
/// A variance is told from zero if it is over this many times its noise.
const CLEAR: f64 = 4.0;

/// `M` with `M'M` the symmetric matrix, once `shift` times `noise` is added to its diagonal; and in
/// how many directions that is not clearly positive. `M` is zero in those, where a plain Cholesky
/// factor would hold the root of a rounding error.
///
/// `noise` is the error of each diagonal entry. With an arrangement, the matrix and `M` are
/// [folded](super::Rows::Folded), and the product holds wherever at most one block takes part.
pub fn semidefinite_root<T: Real>(
    matrix: ArrayView2<T>,
    noise: &[f64],
    shift: f64,
    at: Option<&Arrangement>,
) -> Result<(Array2<T>, usize)> {
    let width = matrix.ncols();
    let whole = Arrangement { shared: (0..width).collect(), local: Array2::zeros((0, 0)) };
    let at @ Arrangement { shared, local } = at.unwrap_or(&whole);
    require(at.fits(matrix.nrows(), width) && noise.len() == width, "the covariance is misshapen")?;

    let mut root = zeros(matrix.nrows(), width)?;
    root.assign(&matrix);
    for (row, &column) in shared.iter().enumerate() {
        root[[row, column]] = root[[row, column]] + (shift * noise[column]).into();
    }
    let (mut grown, top) = (noise.to_vec(), &mut entries(&mut root)[..shared.len() * width]);
    let mut nullity = factorize(top, shared.clone(), &mut grown)?;

    let (top, mut slots) = root.view_mut().split_at(Axis(0), shared.len());
    let mut across = zeros(if local.is_empty() { 0 } else { width }, shared.len())?;
    if !local.is_empty() {
        across.assign(&top.t());
    }
    let (mut left, mut own_noise) = (Vec::new(), Vec::new());
    for block in at.blocks() {
        let used = || block.clone();
        left.clear();
        for (slot, i) in used() {
            left.extend(used().map(|(_, j)| {
                let own = slots[[slot, j]] + (shift * noise[j] * f64::from(i == j)).into();
                across.row(i).iter().zip(across.row(j)).fold(own, |rest, (&a, &b)| rest - a * b)
            }));
        }
        own_noise.clear();
        own_noise.extend(used().map(|(_, column)| grown[column]));
        nullity += factorize(&mut left, (0..own_noise.len()).collect(), &mut own_noise)?;
        let places = used().flat_map(|(slot, _)| used().map(move |(_, column)| [slot, column]));
        places.zip(&left).for_each(|(place, &x)| slots[place] = x);
    }
    Ok((root, nullity))
}

/// The root `M` of a meat plus a multiple of its noise, and `T` with `T' M = I`. In the coordinates
/// that `T` gives, no variance of the meat is over one, and the smallest have grown most.
pub fn turn<T: Real>(meat: ArrayView2<T>, noise: &[f64]) -> Result<[Array2<T>; 2]> {
    require(noise.iter().all(|&x| x > 0.0 && x.is_finite()), "a turn needs some noise")?;
    let (width, mut shift) = (noise.len(), 8.0 * CLEAR);
    let root = loop {
        match semidefinite_root(meat, noise, shift, None)? {
            (root, 0) => break root,
            _ => shift *= 16.0,
        }
        require(shift.is_finite(), "the meat is not finite")?;
    };
    // A column's pivot is its last entry that is not zero.
    let pivot = |column: usize| root.column(column).iter().rposition(|x| x.approx() != 0.0);
    let mut columns: Vec<usize> = (0..width).collect();
    columns.sort_by_cached_key(|&column| pivot(column));
    let mut inverse = zeros(width, width)?;
    for (k, &column) in columns.iter().enumerate() {
        parallel::check_interrupt()?;
        let (earlier, row) = entries(&mut inverse)[..(k + 1) * width].split_at_mut(k * width);
        row[column] = 1.0.into();
        vectorized! {
            for (other, &x) in earlier.chunks(width).zip(root.column(column)) {
                subtract_multiple(row, x, other);
            }
            let normalizer = root[[k, column]].recip();
            row.iter_mut().for_each(|x| *x = *x * normalizer);
        }
    }
    Ok([root, inverse])
}

/// Makes some rows of a symmetric matrix, whose diagonal entries are in `columns`, into those of
/// its root, and returns how many are zero. Each column's noise grows by that of the pivots.
///
/// The pivot is always the variance that stands clearest of its noise. In any fixed order, a
/// small one would magnify the rounding that is left where the matrix is singular.
fn factorize<T: Real>(rows: &mut [T], mut columns: Vec<usize>, noise: &mut [f64]) -> Result<usize> {
    let (height, width) = (columns.len(), noise.len());
    let mut variances: Vec<T> = (0..height).map(|row| rows[row * width + columns[row]]).collect();
    for k in 0..height {
        let first = k / PANEL * PANEL;
        let clarity = |row: usize| variances[row].approx() / noise[columns[row]];
        let clear = (k..height).rev().map(|row| (row, clarity(row))).filter(|x| x.1 > CLEAR);
        let Some((best, _)) = clear.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            rows[k * width..].fill(T::default());
            return Ok(height - k);
        };
        columns.swap(k, best);
        variances.swap(k, best);
        (0..width).for_each(|j| rows.swap(k * width + j, best * width + j));
        let (done, later) = rows.split_at_mut((k + 1) * width);
        let (panel, row) = done[first * width..].split_at_mut((k - first) * width);
        let (column, variance) = (columns[k], variances[k]);
        vectorized! {
            for earlier in panel.chunks(width) {
                subtract_multiple(row, earlier[column], earlier);
            }
            columns[..k].iter().for_each(|&finished| row[finished] = T::default());
            row[column] = variance;
            let (normalizer, share) = (variance.sqrt().recip(), noise[column] / variance.approx());
            for (x, noise) in row.iter_mut().zip(&mut *noise) {
                *x = *x * normalizer;
                *noise += x.approx() * x.approx() * share;
            }
            for (variance, &column) in variances.iter_mut().zip(&columns).skip(k + 1) {
                *variance = *variance - row[column] * row[column];
            }
        }
        if k + 1 == first + PANEL && !later.is_empty() {
            let done = ArrayView2::from_shape((k + 1, width), done).expect("the rows are whole");
            let panel = done.slice(s![first.., ..]);
            let explained = product(panel.t().select(Axis(0), &columns[k + 1..]).view(), panel)?;
            later.iter_mut().zip(explained).for_each(|(x, part)| *x = *x - part);
        }
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_root_is_zero_where_the_matrix_is() {
        let (rank, width) = (70, 150);
        let entry = |(i, j): (usize, usize)| ((i * i * 31 + i * j * j + 7 * j) as f64).sin();
        let mut scores = Array2::from_shape_fn((rank, width), entry);
        let sum = &scores.column(0) + &scores.column(1);
        scores.column_mut(2).assign(&sum);
        let matrix = scores.t().dot(&scores);
        let noise: Vec<f64> = matrix.diag().iter().map(|x| 1e-15 * x).collect();
        let (root, nullity) = semidefinite_root(matrix.view(), &noise, 0.0, None).unwrap();
        assert_eq!(nullity, width - rank);
        assert!((root.t().dot(&root) - matrix).iter().all(|x| x.abs() < 1e-11));
        assert!(root.rows().into_iter().all(|row| (row[0] + row[1] - row[2]).abs() < 1e-13));
    }

    #[test]
    fn a_singular_meat_has_a_turn() {
        let meat = array![[1.0, 2.0, 0.0], [2.0, 4.0, 0.0], [0.0, 0.0, 9.0]];
        let [root, inverse] = turn(meat.view(), &[1e-8; 3]).unwrap();
        assert!((inverse.t().dot(&root) - Array2::<f64>::eye(3)).iter().all(|x| x.abs() < 1e-14));
        assert!((root.t().dot(&root) - meat).iter().all(|x| x.abs() < 1e-6));
    }

    #[test]
    fn each_block_gets_what_the_shared_rows_leave() {
        let at = Arrangement { shared: vec![1], local: array![[0], [-1], [2]] };
        let folded = array![[2.0, 4.0, 6.0], [5.0, 0.0, 9.0]];
        let root = |shift| semidefinite_root(folded.view(), &[1e-15; 3], shift, Some(&at)).unwrap();
        assert_eq!(root(0.0), (array![[1.0, 2.0, 3.0], [2.0, 0.0, 0.0]], 1));
        assert_eq!([1e3, -1e16].map(|shift| root(shift).1), [0, 3]);
    }
}
