//! The exact posterior, by visiting every set.

use super::{Candidates, Posterior};
use crate::stats::linalg::Matrix;
use crate::stats::{Context, Result, describe};

struct Walk<'a> {
    candidates: &'a Candidates<'a>,
    /// For each candidate, the others that cannot be in a set with it, one bit each.
    twins: Vec<u32>,
    /// Each set that has any weight, one bit a candidate, and the ln of that weight.
    sets: Vec<(u32, f64)>,
    context: &'a Context,
}

impl Walk<'_> {
    /// `products` covers the columns from candidate `next` on and the trait, with the set regressed out.
    fn extend(&mut self, set: u32, effects: usize, next: usize, products: &Matrix) -> Result<()> {
        self.context.check()?;
        let (candidates, last) = (self.candidates, products.nrows() - 1);
        let ln_weight = candidates.ln_weight(set.count_ones() as usize, effects, products[(last, last)]);
        if ln_weight == f64::NEG_INFINITY {
            return Ok(());
        }
        self.sets.push((set, ln_weight));
        'candidates: for added in (next..candidates.len()).filter(|&added| !candidates.span(added).is_empty()) {
            if self.twins[added] & set != 0 {
                continue;
            }
            let skipped = candidates.span(added).start - candidates.span(next).start;
            let mut rest = products.view_range(skipped.., skipped..).into_owned();
            for column in candidates.span(added) {
                if rest[0] <= candidates.floor(column) {
                    continue 'candidates;
                }
                rest = Matrix::from_fn(rest.nrows() - 1, rest.nrows() - 1, |i, j| {
                    rest[(i + 1, j + 1)] - rest[i + 1] * rest[j + 1] / rest[0]
                });
            }
            self.extend(set | 1 << added, effects + candidates.span(added).len(), added + 1, &rest)?;
        }
        Ok(())
    }
}

pub fn all_sets(candidates: &Candidates, context: &Context) -> Result<Posterior> {
    let relations: Vec<_> = (0..candidates.len()).map(|candidate| candidates.relations(candidate)).collect();
    let (rows, width): (Vec<&Vec<f64>>, _) =
        (relations.iter().flat_map(|relations| &relations.products).collect(), candidates.with_trait.len());
    let entry = |i: usize, j: usize| match (i.min(j), i.max(j)) {
        (low, high) if high < width => rows[low][high],
        (low, _) if low < width => candidates.with_trait[low],
        _ => 1.0,
    };
    let twins = relations.iter().map(|relations| relations.twins.iter().map(|twin| 1 << twin).sum()).collect();
    let mut walk = Walk { candidates, twins, sets: Vec::new(), context };
    walk.extend(0, 0, 0, &Matrix::from_fn(width + 1, width + 1, entry))?;

    let (sets, mut chances): (Vec<u32>, Vec<f64>) = walk.sets.into_iter().unzip();
    describe::softmax(&mut chances);
    let members = |set: u32| (0..candidates.len()).filter(move |candidate| set >> candidate & 1 == 1);
    let mut posterior = Posterior {
        inclusion: vec![0.0; candidates.len()],
        count: vec![0.0; candidates.len() + 1],
        ..Posterior::default()
    };
    for (&set, chance) in sets.iter().zip(&chances) {
        posterior.count[set.count_ones() as usize] += chance;
        members(set).for_each(|member| posterior.inclusion[member] = (posterior.inclusion[member] + chance).min(1.0));
    }
    posterior.best = members(sets[describe::argmax(chances).unwrap_or(0)]).collect();
    Ok(posterior)
}
