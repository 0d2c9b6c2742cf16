//! Whitening: the change of coordinates in which related individuals are independent.
//!
//! The null's columns are first taken out of K, of the trait and of the genotypes. That gives the same fits as
//! generalised least squares with those columns in, and nothing after it needs to know of them.

use crate::error::Result;
use crate::numeric::linalg::symmetric::{self, Lower};
use crate::numeric::linalg::{self, Matrix, Operand, kernels};
use crate::runtime::{Context, memory};

/// A column with no more than this share of its length left lies in the null.
const DEPENDENT: f64 = 1e-6;

/// The kinship of what the null leaves.
pub struct Projected {
    /// Orthonormal, for the null's columns.
    pub basis: Vec<Vec<f64>>,
    /// Only its lower triangle is kept up.
    pub matrix: Matrix,
}

pub struct Whitening {
    /// What each row is multiplied by first; empty for 1.
    scales: Vec<f64>,
    basis: Vec<Vec<f64>>,
    /// None for independent individuals.
    factor: Option<Lower>,
}

impl Projected {
    /// (I − QQᵀ)·K·(I − QQᵀ)
    pub fn new(mut kinship: Matrix, basis: Vec<Vec<f64>>) -> Projected {
        let rows = kinship.nrows();
        let q = linalg::from_columns(rows, &basis);
        let kq = linalg::product(&kinship, &q);
        let b = &kq - &q * (q.tr_mul(&kq) / 2.0);
        let sides = [q.as_slice(), b.as_slice(), q.as_slice()].concat();
        let [left, right] = [0, q.len()].map(|from| Operand::new(&sides[from..], rows, 2 * basis.len()));
        symmetric::add_outer(&mut kinship, -1.0, left, right);
        Projected { basis, matrix: kinship }
    }

    /// For the covariance `genetic`·K + `noise`·I.
    pub fn whitening(&self, genetic: f64, noise: f64, context: &Context) -> Result<Whitening> {
        let mut whitening = Whitening::independent(self.basis.clone());
        if genetic > 0.0 {
            let mut covariance = memory::mapped(&self.matrix, |kinship| genetic * kinship)?;
            (0..covariance.nrows()).for_each(|i| covariance[(i, i)] += noise);
            whitening.factor = Some(Lower::of(covariance, context)?);
        }
        Ok(whitening)
    }
}

impl Whitening {
    /// It only takes the null out.
    pub fn independent(basis: Vec<Vec<f64>>) -> Whitening {
        Whitening { scales: Vec::new(), basis, factor: None }
    }

    /// For a basis and a kinship whose rows were multiplied by `scales`.
    pub fn scaled_by(self, scales: Vec<f64>) -> Whitening {
        Whitening { scales, ..self }
    }

    pub fn null_columns(&self) -> usize {
        self.basis.len()
    }

    fn scale(&self, x: &mut [f64]) {
        x.iter_mut().zip(&self.scales).for_each(|(x, scale)| *x *= scale);
    }

    /// Scales a column and takes the null out of it. If only rounding is left, it becomes zero.
    pub fn residualise(&self, x: &mut [f64]) {
        self.scale(x);
        let before = kernels::dot(x, x);
        let taken: f64 = self.basis.iter().map(|unit| kernels::project_out(x, unit).powi(2)).sum();
        if before - taken <= DEPENDENT * DEPENDENT * before {
            x.fill(0.0);
        }
    }

    pub fn whiten(&self, columns: &mut Matrix) {
        let rows = columns.nrows();
        columns.as_mut_slice().chunks_mut(rows).for_each(|column| self.residualise(column));
        self.factor.iter().for_each(|factor| factor.solve(columns));
    }

    pub fn whitened(&self, x: &[f64]) -> Vec<f64> {
        let mut column = Matrix::from_column_slice(x.len(), 1, x);
        self.whiten(&mut column);
        column.data.into()
    }

    /// P·x, where the product of P·x with any column is that of the two when whitened.
    pub fn weighed(&self, x: &[f64]) -> Vec<f64> {
        self.weighed_from(self.whitened(x))
    }

    /// The same, from x already whitened.
    pub fn weighed_from(&self, whitened: Vec<f64>) -> Vec<f64> {
        let mut column = Matrix::from_vec(whitened.len(), 1, whitened);
        self.factor.iter().for_each(|factor| factor.solve_transposed(&mut column));
        self.scale(column.as_mut_slice());
        column.data.into()
    }

    /// An orthonormal basis for the directions that no whitened column has.
    pub fn whitened_null(&self) -> Vec<Vec<f64>> {
        let mut null = linalg::from_columns(self.basis[0].len(), &self.basis);
        self.factor.iter().for_each(|factor| factor.solve(&mut null));
        linalg::orthonormal_basis(linalg::columns(&null).into_iter().map(|column| (column.to_vec(), 0.0)))
    }
}
