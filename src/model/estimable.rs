//! Which new rows a model can predict, when some of its columns had no estimate.
//!
//! Such a column was made up of the others in the fitted rows. A new row where it is not would get a prediction that
//! depends on which column happened to be set aside.

use super::{Fit, Frame};
use crate::data::Names;
use crate::error::Result;
use crate::stats::linalg::{self, qr};
use crate::stats::regression::least_squares;
use crate::stats::{Context, describe};

/// The rows of `new` that can be predicted, and the columns that rule the others out.
pub fn predictable_rows(fit: &dyn Fit, fitted: &Frame, new: &Frame, context: &Context) -> Result<(Vec<usize>, Names)> {
    let (mut is_kept, mut blamed) = (vec![true; new.rows], Vec::new());
    if let Some((encoding, (names, coef))) = fit.linear_part().zip(fit.coefficients())
        && let (dependent, kept) = (0..coef.nrows()).partition::<Vec<usize>, _>(|&j| coef[j].is_nan())
        && !dependent.is_empty()
    {
        let (seen, asked) = (encoding.design(fitted, context)?, encoding.design(new, context)?);
        let (compressed, asked) = (qr::compress(&seen.columns(), None, context)?, asked.columns());
        for j in dependent {
            let relation = least_squares::solve_all(&compressed.select_columns(&[&kept[..], &[j]].concat()), context)?;
            let implied = linalg::combine(new.rows, &describe::take(&asked, &kept), &relation.coef);
            let typical = compressed.column(j).norm() / (fitted.rows as f64).sqrt();
            let breaks = |&row: &usize| {
                let size: f64 = kept.iter().zip(&relation.coef).map(|(&k, share)| (share * asked[k][row]).abs()).sum();
                (asked[j][row] - implied[row]).abs() > 1e-7 * typical + 1e-12 * size
            };
            let broken: Vec<usize> = (0..new.rows).filter(breaks).collect();
            broken.iter().for_each(|&row| is_kept[row] = false);
            blamed.extend((!broken.is_empty()).then(|| names[j].clone()));
        }
    }
    Ok(((0..new.rows).filter(|&row| is_kept[row]).collect(), blamed.into_iter().collect()))
}
