//! The kinship matrix: from all the autosomes, from all but some, or the user's own.

use crate::error::{Result, bail, counted, listed};
use crate::genetics::map::MarkerMap;
use crate::genetics::source::{Block, Source};
use crate::numeric::describe;
use crate::numeric::linalg::symmetric::{self, Lower};
use crate::numeric::linalg::{self, Matrix, kernels};
use crate::runtime::{Context, memory};
use crate::table::{self, Names};
use rayon::prelude::*;
use std::sync::Arc;

pub const MOST_INDIVIDUALS: usize = 20_000;
/// With more autosomes than this, some are scaffolds, and the small ones are left out together.
const MOST_GROUPS: usize = 40;
/// Each group's products are kept if they all fit in this many numbers. Otherwise they are worked out again.
const KEPT_NUMBERS: usize = 1 << 23;
/// How far below zero rounding may take an eigenvalue. It is half of what the largest h² leaves on the diagonal.
const ROUNDING: f64 = 5e-5;

pub struct Kinship {
    /// For every individual, and neither centred nor scaled.
    total: Matrix,
    /// None where the matrix is not simply theirs.
    markers: Option<Markers>,
    /// Whether a scan leaves out the chromosome that it is testing.
    pub leaves_out: bool,
    origin: &'static str,
}

struct Markers {
    source: Arc<dyn Source>,
    /// For each chromosome, the group that it is left out with; none unless it is an autosome.
    group_of: Vec<Option<usize>>,
    groups: Vec<Vec<Block>>,
    /// Each group's products, or nothing.
    kept: Vec<Matrix>,
}

fn groups_of(map: &MarkerMap) -> Vec<Option<usize>> {
    let autosomes = || map.chromosomes.iter().filter(|chromosome| chromosome.is_autosome());
    let markers: usize = autosomes().map(|autosome| autosome.markers.len()).sum();
    let enough = if autosomes().count() > MOST_GROUPS { markers.div_ceil(MOST_GROUPS) } else { 1 };
    let mut groups = 0;
    let mut held = enough;
    let mut group_for = |count: usize| {
        if held >= enough || count >= enough {
            groups += 1;
            held = 0;
        }
        held += count;
        groups - 1
    };
    map.chromosomes.iter().map(|each| each.is_autosome().then(|| group_for(each.markers.len()))).collect()
}

/// With no map, all the blocks.
pub fn autosomal_blocks(source: &dyn Source) -> Vec<Block> {
    let mut blocks = source.blocks();
    if let Some(map) = source.positions().map() {
        blocks.retain(|block| map.chromosomes[block.chromosome].is_autosome());
    }
    blocks
}

/// Some rows and the same columns, centred, and the mean of their diagonal: 0 if only rounding is left.
pub fn centred_on(matrix: &Matrix, rows: &[usize]) -> Result<(Matrix, f64)> {
    let mut values = memory::reserve(rows.len(), rows.len())?;
    for column in rows.iter().map(|&row| linalg::column(matrix, row)) {
        values.extend(rows.iter().map(|&row| column[row]));
    }
    let mut part = Matrix::from_vec(rows.len(), rows.len(), values);
    let before = part.diagonal().abs().mean();
    let means: Vec<f64> = linalg::columns(&part).iter().map(|x| kernels::sum(x) / rows.len() as f64).collect();
    let overall = describe::mean(&means);
    for (column, own_mean) in part.as_mut_slice().chunks_mut(rows.len()).zip(&means) {
        column.iter_mut().zip(&means).for_each(|(value, mean)| *value += overall - (mean + own_mean));
    }
    let size = part.diagonal().mean();
    Ok((part, if size.abs() > 1e-11 * before { size } else { 0.0 }))
}

fn scaled_on(matrix: &Matrix, rows: &[usize]) -> Result<Matrix> {
    let (centred, size) = centred_on(matrix, rows)?;
    Ok(centred * if size > 0.0 { 1.0 / size } else { 0.0 })
}

fn check_size(individuals: usize) -> Result<()> {
    if individuals > MOST_INDIVIDUALS {
        bail!("kinship is limited to {MOST_INDIVIDUALS} individuals, and there are {individuals}";
            "`subset` those that have the trait; or, if they are unrelated, scan with kinship = \"none\" and the \
             leading principal components as covariates");
    }
    Ok(memory::check_room(individuals, 4 * individuals)?)
}

/// Where each individual is in the user's matrix.
fn places_in(given: &table::Matrix, ids: Option<&Names>, count: usize, context: &Context) -> Result<Vec<usize>> {
    let Some((ids, names)) = ids.zip(given.colnames.as_ref()) else {
        if given.rows != count {
            bail!("the kinship matrix has {}, but there are {count} individuals", counted(given.rows, "row"));
        }
        context.note("the kinship matrix is taken to be in the individuals' order, since there are no ids to match");
        return Ok((0..count).collect());
    };
    if let Some(name) = names.first_repeated() {
        bail!("the id `{name}` appears twice in the kinship matrix");
    }
    let lacking: Vec<_> = ids.iter().filter(|id| names.position(id).is_none()).collect();
    if !lacking.is_empty() {
        bail!("the kinship matrix lacks {} ({})", counted(lacking.len(), "individual"), listed(&lacking, 3);
            "its column names must be the ids, and they are {}", listed(names, 3));
    }
    Ok(ids.iter().filter_map(|id| names.position(id)).collect())
}

impl Kinship {
    /// `source` has a position at each marker, and no other.
    pub fn of_markers(source: Arc<dyn Source>, leaves_out: bool, context: &Context) -> Result<Kinship> {
        let n = source.individuals();
        check_size(n)?;
        let group_of = source.positions().map().map_or(Vec::new(), groups_of);
        let group = |block: &Block| group_of.get(block.chromosome).copied();
        let blocks = autosomal_blocks(&*source);
        let groups: Vec<Vec<Block>> = blocks.chunk_by(|a, b| group(a) == group(b)).map(<[Block]>::to_vec).collect();
        if groups.is_empty() {
            bail!("kinship comes from the autosomes, and there are none here";
                "give `kinship =` the matrix of the whole genome, or \"none\"");
        }
        let mut kept = Vec::new();
        if groups.len() * n * n <= KEPT_NUMBERS {
            kept = groups.par_iter().map(|blocks| source.products(blocks, &context.part())).collect::<Result<_>>()?;
        }
        let total = if kept.is_empty() { source.products(&blocks, context)? } else { kept.iter().sum() };
        let leaves_out = leaves_out && groups.len() > 1;
        let origin = if group_of.is_empty() { "from all the markers" } else { "from all the autosomes" };
        Ok(Kinship { total, markers: Some(Markers { source, group_of, groups, kept }), leaves_out, origin })
    }

    /// The user's matrix, for `count` individuals. It is matched to their ids where both have names.
    pub fn given(given: &table::Matrix, ids: Option<&Names>, count: usize, context: &Context) -> Result<Kinship> {
        check_size(count)?;
        if given.rows != given.cols {
            bail!("a kinship matrix must be square, and this is {} × {}", given.rows, given.cols);
        }
        let places = places_in(given, ids, count, context)?;
        let mut total = Matrix::from_fn(count, count, |i, j| given.column(places[j])[places[i]]);
        if total.iter().any(|value| !value.is_finite() || value.abs() > 1e100) {
            bail!("the kinship matrix has a missing or infinite value");
        }
        let tolerance = 1e-6 * total.amax();
        let differs = |&(i, j): &(usize, usize)| (total[(i, j)] - total[(j, i)]).abs() > tolerance;
        if let Some((i, j)) = (0..count).flat_map(|j| (j..count).map(move |i| (i, j))).find(differs) {
            let [i, j] = [i, j].map(|index| places[index] + 1);
            bail!("the kinship matrix is not symmetric: [{i}, {j}] differs from [{j}, {i}]";
                "its rows and its columns must be in the same order");
        }
        symmetric::mirror(&mut total);
        let (mut centred, size) = centred_on(&total, &Vec::from_iter(0..count))?;
        (0..count).for_each(|i| centred[(i, i)] += ROUNDING * size);
        if size <= 0.0 || Lower::of(centred, context).is_err() {
            context.check()?;
            bail!("the kinship matrix is constant, or is not positive semi-definite: it gives a variance below zero";
                "distances do that, and so do rounding and gaps; `kinship(x)` makes a matrix that is sound");
        }
        Ok(Kinship { total, markers: None, leaves_out: false, origin: "that you gave" })
    }

    /// The group that a scan leaves out while it tests this chromosome.
    pub fn left_out_for(&self, chromosome: usize) -> Option<usize> {
        self.markers.as_ref().filter(|_| self.leaves_out)?.group_of[chromosome]
    }

    /// One kinship for loci on these chromosomes: without them, if it leaves any out and others remain.
    pub fn for_loci_on(self, chromosomes: impl IntoIterator<Item = usize>, context: &Context) -> Result<Kinship> {
        let mut groups: Vec<usize> = chromosomes.into_iter().filter_map(|each| self.left_out_for(each)).collect();
        groups.sort_unstable();
        groups.dedup();
        if groups.is_empty() || self.markers.as_ref().is_some_and(|markers| markers.groups.len() == groups.len()) {
            return Ok(Kinship { leaves_out: false, ..self });
        }
        let total = self.on(&Vec::from_iter(0..self.total.nrows()), &groups, context)?;
        Ok(Kinship { total, markers: None, leaves_out: false, origin: "from the other chromosomes" })
    }

    /// What it was made from, where that is all the autosomes' markers.
    pub fn source(&self) -> Option<&Arc<dyn Source>> {
        self.markers.as_ref().map(|markers| &markers.source)
    }

    /// In words that follow "the kinship".
    pub fn description(&self) -> &'static str {
        if self.leaves_out { "from all the autosomes but the one being tested" } else { self.origin }
    }

    /// The products of the centred genotypes, for everyone.
    pub fn products(&self) -> Result<Matrix> {
        Ok(centred_on(&self.total, &Vec::from_iter(0..self.total.nrows()))?.0)
    }

    /// K for some rows, centred on them and with a mean diagonal of 1, from all but some groups of chromosomes.
    pub fn on(&self, rows: &[usize], left_out: &[usize], context: &Context) -> Result<Matrix> {
        let Some(markers) = self.markers.as_ref().filter(|_| !left_out.is_empty()) else {
            return scaled_on(&self.total, rows);
        };
        let mut rest = if markers.kept.is_empty() {
            let blocks: Vec<Block> = left_out.iter().flat_map(|&group| markers.groups[group].clone()).collect();
            markers.source.products(&blocks, &context.part())?
        } else {
            left_out.iter().map(|&group| &markers.kept[group]).sum()
        };
        rest.zip_apply(&self.total, |part, total| *part = total - *part);
        scaled_on(&rest, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genetics::map::Chromosome;

    #[test]
    fn scaffolds_are_left_out_together_and_chromosomes_alone() {
        let mut map = MarkerMap::default();
        let mut start = 0;
        for (number, count) in [5000, 3000].into_iter().chain([2; 500]).enumerate() {
            let name = format!("s{number}").into();
            map.chromosomes.push(Chromosome { name, is_x: false, markers: start..start + count });
            start += count;
        }
        let groups = groups_of(&map);
        assert_eq!(groups[..4], [0, 1, 2, 2].map(Some));
        assert_eq!(groups[501], Some(6));
    }
}
