//! R/qtl's formats: one file, the same rotated, or genotypes and phenotypes apart.
//!
//! The first row has the names, the second each marker's chromosome, and the third its position.
//! A phenotype has neither.

use super::assemble::{self, Marker, Parts};
use super::sheet::Sheet;
use super::{Cross, Options, codes};
use crate::data::read::{self, bytes};
use crate::data::{Names, Table, Text};
use crate::error::{Result, bail};
use crate::stats::Context;
use std::collections::BTreeSet;
use std::ops::Range;

const HEADER_ROWS: usize = 3;

fn missing() -> [Text; 4] {
    ["-", "NA", "N/A", "NaN"].map(Text::new)
}

fn read_sheet(content: &[u8], options: &Options, context: &Context) -> Result<Sheet> {
    Sheet::read(&bytes::decode(content, options.encoding.as_deref())?, &read::Options::default(), context)
}

/// A file of phenotypes, which may be rotated too, in the order of the genotypes' ids.
fn separate_phenotypes(
    sheet: &Sheet,
    ids: &Names,
    options: &Options,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<Table> {
    let (path, key) = (options.phenotypes.clone().unwrap_or_default(), sheet.text(0, 0));
    let mut own = read_sheet(&bytes::read(&path)?, options, context).map_err(|error| error.within(path.display()))?;
    let key_column = |own: &Sheet| (0..own.shape().1).find(|&j| own.text(0, j).eq_ignore_ascii_case(key));
    own.is_transposed = sheet.is_transposed;
    own.is_transposed ^= key_column(&own).is_none();
    let Some(j) = key_column(&own) else {
        bail!("{} has no column `{key}` to match the individuals by", path.display(); "the genotype file's first column must hold the ids, under the same name");
    };
    let own_ids = own.labels(1, j);
    assemble::matched(
        &own.table(1, 0..own.shape().1, &missing(), remarks).map_err(|error| error.within(path.display()))?,
        &own_ids,
        ids,
        "phenotypes",
        remarks,
    )
}

fn markers(sheet: &Sheet, columns: Range<usize>, options: &Options) -> Result<(Vec<Marker>, [Text; 3])> {
    let individuals = HEADER_ROWS..sheet.shape().0;
    let mut counts = vec![0; sheet.words.len()];
    let is_x = |j: usize| sheet.text(1, j).eq_ignore_ascii_case("X");
    let on_autosomes: Vec<usize> = columns.clone().filter(|&j| !is_x(j)).collect();
    individuals.clone().for_each(|i| on_autosomes.iter().for_each(|&j| counts[sheet.word(i, j)] += 1));
    let mut seen: Vec<(&Text, usize)> = sheet.words.iter().zip(counts).filter(|(_, count)| *count > 0).collect();
    seen.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let reader = options
        .genotypes
        .as_ref()
        .map_or_else(|| Ok(codes::conventional(&seen)), |listed| codes::listed(listed, options.kind))?;
    let calls: Vec<Option<u8>> = sheet.words.iter().map(|word| reader(word)).collect();

    let marker = |j: usize| {
        let (name, chromosome) = (sheet.label(0, j), sheet.label(1, j));
        if chromosome.is_empty() {
            bail!("line {}: marker `{name}` has no chromosome", sheet.line(1, j); "phenotypes must come before all the markers");
        }
        let Some(position) = sheet.text(2, j).replace(',', ".").parse().ok().filter(|at: &f64| at.is_finite()) else {
            bail!("line {}: the position of marker `{name}` is `{}`, not a number", sheet.line(2, j), sheet.text(2, j); "the third row gives each marker's position in cM; the names must be on the first line, with no title above");
        };
        let call = |i: usize| match calls[sheet.word(i, j)] {
            Some(call) => Ok(call),
            None => bail!("line {}: marker `{name}` has the unknown genotype `{}`", sheet.line(i, j), sheet.text(i, j);
                "correct it, or list the codes for AA, AB and BB, as in `genotypes = [\"0\", \"1\", \"2\"]`"),
        };
        Ok(Marker { calls: individuals.clone().map(call).collect::<Result<_>>()?, name, chromosome, position })
    };
    // The X may have a homozygote that the autosomes lack.
    let on_x = columns.clone().filter(|&j| is_x(j)).flat_map(|j| individuals.clone().map(move |i| sheet.text(i, j)));
    let used = seen.iter().map(|(code, _)| *code).chain(on_x.collect::<BTreeSet<_>>());
    let known: Vec<(Text, u8)> = used.filter_map(|code| Some((code.clone(), reader(code)?))).collect();
    Ok((columns.map(marker).collect::<Result<_>>()?, codes::spellings(&known)))
}

pub fn read(content: &[u8], options: &Options, remarks: &mut Vec<String>, context: &Context) -> Result<Cross> {
    let mut sheet = read_sheet(content, options, context)?;
    let has_layout =
        |sheet: &Sheet| sheet.shape().0 > HEADER_ROWS && sheet.shape().1 > 1 && sheet.text(1, 0).is_empty();
    sheet.is_transposed = !has_layout(&sheet);
    if !has_layout(&sheet) {
        bail!("this is not in R/qtl's layout: line 2 should hold each marker's chromosome, and line 3 its position, both empty under the phenotypes";
            "read a plain table with `load`, and scan it with `scan(trait, G)`");
    }
    let width = (0..sheet.shape().1)
        .rfind(|&j| (0..HEADER_ROWS).any(|i| !sheet.text(i, j).is_empty()))
        .map_or(0, |last| last + 1);
    let first_marker =
        (0..width).find(|&j| !sheet.text(1, j).is_empty() || (j > 0 && !sheet.text(2, j).is_empty())).unwrap_or(width);
    let (markers, codes) = markers(&sheet, first_marker..width, options)?;
    let mut pheno = sheet.table(HEADER_ROWS, 0..first_marker, &missing(), remarks)?;
    let id_column = if options.phenotypes.is_some() { Some(0) } else { pheno.names.position_in_any_case("id") };
    let ids = id_column.map(|j| sheet.labels(HEADER_ROWS, j));
    let ids = ids
        .filter(|ids| options.phenotypes.is_some() || ids.first_repeated().is_none())
        .unwrap_or_else(|| Names::numbered("", pheno.rows));
    if options.phenotypes.is_some() {
        let beside_genotypes =
            std::mem::replace(&mut pheno, separate_phenotypes(&sheet, &ids, options, remarks, context)?);
        beside_genotypes.iter().skip(1).try_for_each(|(name, column)| pheno.set(name, column.clone()))?;
    }
    let has_x = markers.iter().any(|marker| marker.chromosome.eq_ignore_ascii_case("X"));
    let flags = |name: &str, meaning: fn(&str) -> Option<bool>, expected: &str| {
        pheno
            .names
            .position_in_any_case(name)
            .filter(|_| has_x)
            .map(|j| assemble::flags(&pheno.columns[j], name, meaning, expected))
            .transpose()
    };
    let is_male = flags("sex", assemble::is_male, "0, f or female; or 1, m or male")?;
    let is_reversed = flags("pgm", assemble::is_reversed, "0 or 1")?;
    Parts { markers, ids, pheno, codes, kind: options.kind, x_name: None, is_male, is_reversed }.assemble(remarks)
}
