//! The principal components of the genotypes, which are the kinship's eigenvectors.

use super::Kinship;
use crate::error::{Result, bail};
use crate::numeric::describe;
use crate::numeric::linalg::{self, Matrix};
use crate::runtime::Context;

const MOST_COMPONENTS: usize = 20;

pub struct Structure {
    /// Of each leading component, in copies of an allele.
    pub sd: Vec<f64>,
    /// Each one's share of the genotypes' variation.
    pub explained: Vec<f64>,
    /// A row for each individual.
    pub scores: Matrix,
}

impl Structure {
    pub fn of(kinship: &Kinship, context: &Context) -> Result<Structure> {
        let products = kinship.products()?;
        let is_slow = linalg::is_slow(products.as_view());
        let (values, vectors) = context.abandonable(is_slow, move || linalg::eigen(products.as_view()))??;
        let total = describe::sum(&values);
        let count = values.iter().take(MOST_COMPONENTS).take_while(|&&value| value > 1e-9 * total.max(1.0)).count();
        if count == 0 {
            bail!("every individual has the same genotypes, so there is no structure");
        }
        let leading = || values[..count].iter();
        Ok(Structure {
            sd: leading().map(|value| (value / (values.len() - 1) as f64).sqrt()).collect(),
            explained: leading().map(|value| value / total).collect(),
            scores: Matrix::from_fn(values.len(), count, |i, j| vectors[(i, j)] * values[j].sqrt()),
        })
    }
}
