//! GᵀY for the genotype probabilities of a dense map.
//!
//! Nearly all of them are a hair from 0 or 1. Rounded, they change little from one position to the next; and the hairs
//! are so small that their product in single precision is good to 1e-10 of the whole.

use super::products::Changes;
use crate::numeric::linalg::{self, Matrix, Operand};

/// A value further than this from 0 or 1 is not rounded.
const HAIR: f64 = 1e-3;
/// A smaller remainder counts for nothing, and its products could be subnormal, which is slow.
const NEGLIGIBLE: f64 = 1e-20;

pub struct Rounded {
    shape: (usize, usize),
    changes: Changes,
    remainders: Vec<f32>,
}

impl Rounded {
    /// None if this would not pay.
    pub fn of(values: &Matrix) -> Option<Rounded> {
        let rounded = values.map(|x| {
            let nearest = if x > 0.5 { 1.0 } else { 0.0 };
            if (x - nearest).abs() < HAIR { nearest } else { x }
        });
        let changes = Changes::of(&rounded)?;
        let remainders = values.as_slice().iter().zip(rounded.as_slice()).map(|(x, rounded)| x - rounded);
        let remainders = remainders.map(|x| if x.abs() < NEGLIGIBLE { 0.0 } else { x as f32 }).collect();
        Some(Rounded { shape: values.shape(), changes, remainders })
    }

    /// Writes GᵀY to `out`, by column. The columns of Y must be of about unit length.
    pub fn times(&self, y: &[f64], out: &mut [f64]) {
        let (rows, positions) = self.shape;
        let traits = y.len() / rows;
        self.changes.times(y, out);
        let rough: Vec<f32> = y.iter().map(|&y| y as f32).collect();
        let mut rest = vec![0.0; positions * traits];
        let remainders = Operand::new(&self.remainders, rows, positions);
        linalg::multiply_into(&mut rest, remainders.t(), Operand::new(&rough, rows, traits));
        out.iter_mut().zip(rest).for_each(|(out, rest)| *out += f64::from(rest));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::linalg::symmetric::tests::random;

    /// The expected values are nalgebra's product. Each individual crosses over once, and is in doubt there.
    #[test]
    fn the_products_are_those_of_the_matrices() {
        let hairs = random(300, 200, 1).map(|x| 2e-3 * x.abs());
        let chances = Matrix::from_fn(300, 200, |i, j| match j.cmp(&i) {
            std::cmp::Ordering::Less => hairs[(i, j)],
            std::cmp::Ordering::Equal => 0.4,
            std::cmp::Ordering::Greater => 1.0 - hairs[(i, j)],
        });
        let y = random(300, 11, 2) / 5.0;
        let mut found = Matrix::zeros(200, 11);
        Rounded::of(&chances).unwrap().times(y.as_slice(), found.as_mut_slice());
        assert!((found - chances.tr_mul(&y)).amax() < 1e-9);
    }
}
