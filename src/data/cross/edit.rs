//! Guards a cross's phenotypes, which are matched to its genotypes only by their order.

use super::Cross;
use crate::data::{Column, Table};
use crate::error::{Result, bail};

fn is_same(a: &Column, b: &Column) -> bool {
    match a.numbers().zip(b.numbers()) {
        Some((a, b)) => a.iter().zip(b.iter()).all(|(a, b)| a == b || a.is_nan() && b.is_nan()),
        None => a.labels() == b.labels(),
    }
}

impl Cross {
    /// Whether `pheno`, which has a row for each individual, can take the place of the cross's own.
    pub fn check_replacement(&self, pheno: &Table) -> Result<()> {
        let (ids, sorted) = (Column::texts_from(self.ids.iter().cloned()), |own: &Column| own.take(&own.order(false)));
        for (name, new) in pheno.iter() {
            let is_id = name.eq_ignore_ascii_case("id");
            let old = self.pheno.names.position(name).map(|j| &self.pheno.columns[j]).or(is_id.then_some(&ids));
            let Some(old) = old.filter(|old| !is_same(old, new)) else { continue };
            if is_id || self.has_x() && ["sex", "pgm"].contains(&name.to_lowercase().as_str()) {
                bail!("the `{name}` of a cross cannot be changed, since its genotypes depend on it"; "correct the file and load it again, or use a new column");
            }
            if is_same(&sorted(old), &sorted(new)) {
                bail!("this puts `{name}` in another order, which would part it from the genotypes"; "keep a sorted table in a variable of its own, or a shuffled trait in a new column");
            }
        }
        Ok(())
    }
}
