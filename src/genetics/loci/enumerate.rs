//! The exact posterior, by visiting every set.

use super::candidates::Candidates;
use super::posterior::Posterior;
use crate::error::Result;
use crate::numeric::describe;
use crate::numeric::linalg::Matrix;
use crate::runtime::Context;

struct Walk<'a> {
    candidates: &'a Candidates<'a>,
    /// For each candidate, the others that cannot be in a set with it, one bit each.
    twins: Vec<u32>,
    /// Each set that has any weight, one bit a candidate, and the ln of that weight.
    sets: Vec<(u32, f64)>,
    context: &'a Context,
}

fn members(set: u32) -> impl Iterator<Item = usize> {
    (0..set.bit_width() as usize).filter(move |candidate| set >> candidate & 1 == 1)
}

/// The products of the columns after the first, once that one is regressed out.
fn without_first(products: &Matrix) -> Matrix {
    let size = products.nrows() - 1;
    Matrix::from_fn(size, size, |i, j| products[(i + 1, j + 1)] - products[i + 1] * products[j + 1] / products[0])
}

impl Walk<'_> {
    /// `products` covers the columns from candidate `next` on and the trait, with the set regressed out.
    fn extend(&mut self, set: u32, effects: usize, next: usize, products: &Matrix) -> Result<()> {
        self.context.check()?;
        let candidates = self.candidates;
        let unexplained = products[products.len() - 1];
        let ln_weight =
            candidates.ln_prior(members(set)) + candidates.ln_bayes_factor(members(set).count(), effects, unexplained);
        if ln_weight == f64::NEG_INFINITY {
            return Ok(());
        }
        self.sets.push((set, ln_weight));
        let mut start = 0;
        for added in next..candidates.count() {
            let columns = candidates.columns_of(added);
            if !columns.is_empty() && self.twins[added] & set == 0 {
                let regress_out =
                    |rest: Matrix, &column: &usize| (rest[0] > candidates.floor(column)).then(|| without_first(&rest));
                if let Some(rest) =
                    columns.iter().try_fold(products.view_range(start.., start..).into_owned(), regress_out)
                {
                    self.extend(set | 1 << added, effects + columns.len(), added + 1, &rest)?;
                }
            }
            start += columns.len();
        }
        Ok(())
    }
}

pub fn all_sets(candidates: &Candidates, context: &Context) -> Result<Posterior> {
    let count = candidates.count();
    let relations: Vec<_> = (0..count).map(|candidate| candidates.relations(candidate)).collect();
    let rows: Vec<&Vec<f64>> = relations.iter().flat_map(|relations| &relations.products).collect();
    let columns: Vec<usize> = (0..count).flat_map(|candidate| candidates.columns_of(candidate)).copied().collect();
    let product = |i: usize, j: usize| match (columns.get(i.min(j)), columns.get(i.max(j))) {
        (Some(_), Some(&later)) => rows[i.min(j)][later],
        (Some(&column), None) => candidates.with_trait[column],
        _ => 1.0,
    };
    let twins = relations.iter().map(|relations| relations.twins.iter().map(|twin| 1 << twin).sum()).collect();
    let mut walk = Walk { candidates, twins, sets: Vec::new(), context };
    walk.extend(0, 0, 0, &Matrix::from_fn(columns.len() + 1, columns.len() + 1, product))?;

    let (sets, mut chances): (Vec<u32>, Vec<f64>) = walk.sets.into_iter().unzip();
    describe::softmax(&mut chances);
    let mut posterior = Posterior { inclusion: vec![0.0; count], count: vec![0.0; count + 1], ..Posterior::default() };
    for (&set, chance) in sets.iter().zip(&chances) {
        posterior.count[set.count_ones() as usize] += chance;
        members(set).for_each(|member| posterior.inclusion[member] = (posterior.inclusion[member] + chance).min(1.0));
    }
    posterior.best = members(sets[describe::argmax(chances).unwrap_or(0)]).collect();
    Ok(posterior)
}
