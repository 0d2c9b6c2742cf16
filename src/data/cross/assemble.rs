//! Puts a cross together from what any format gives: markers into map order, files matched by id, and the X's groups.

use super::{Cross, codes};
use crate::data::{Column, Factor, Names, Table, Text};
use crate::error::{Result, bail, counted, listed};
use crate::stats::genome::{self, Chromosome, Kind, Lineage, call};
use std::sync::Arc;

pub struct Marker {
    pub name: Text,
    pub chromosome: Text,
    pub position: f64,
    /// One for each individual.
    pub calls: Vec<u8>,
}

pub struct Parts {
    pub markers: Vec<Marker>,
    pub ids: Names,
    /// In the order of `ids`.
    pub pheno: Table,
    pub codes: [Text; 3],
    pub kind: Option<Kind>,
    pub x_name: Option<Text>,
    /// For each individual, where the files say: whether it is male, and whether its cross ran B×A.
    pub is_male: Option<Vec<Option<bool>>>,
    pub is_reversed: Option<Vec<Option<bool>>>,
}

fn require_distinct(ids: &Names, what: &str) -> Result<()> {
    match ids.first_repeated() {
        Some(id) => bail!("the id `{id}` appears twice among the {what}"),
        None => Ok(()),
    }
}

/// The table's rows in the order of `ids`, given its `own`. An individual that it lacks gets missing values.
pub fn matched(table: &Table, own: &Names, ids: &Names, what: &str, remarks: &mut Vec<String>) -> Result<Table> {
    require_distinct(ids, "genotypes")?;
    require_distinct(own, what)?;
    let rows: Vec<Option<usize>> = ids.iter().map(|id| own.position(id)).collect();
    let found = rows.iter().flatten().count();
    if found == 0 {
        bail!("no id of the genotypes ({}) is among the {what} ({})", listed(ids, 3), listed(own, 3));
    }
    if found < ids.len().max(own.len()) {
        remarks.push(format!(
            "{} with genotypes lack {what}, and {} with {what} lack genotypes and are left out",
            counted(ids.len() - found, "individual"),
            own.len() - found
        ));
    }
    Ok(Table {
        names: table.names.clone(),
        columns: table.columns.iter().map(|column| column.gather(rows.iter().copied())).collect(),
        rownames: None,
        rows: ids.len(),
    })
}

/// Reads a column of two kinds of label; `meaning` says which count as true.
pub fn flags(
    column: &Column,
    name: &str,
    meaning: impl Fn(&str) -> Option<bool>,
    expected: &str,
) -> Result<Vec<Option<bool>>> {
    let read = |label: Text| match meaning(&label) {
        Some(flag) => Ok(flag),
        None => bail!("`{name}` holds `{label}`, but it must be {expected}"),
    };
    column.labels().into_iter().map(|label| label.map(read).transpose()).collect()
}

pub fn is_male(label: &str) -> Option<bool> {
    match label.to_lowercase().as_str() {
        "0" | "f" | "female" => Some(false),
        "1" | "m" | "male" => Some(true),
        _ => None,
    }
}

pub fn is_reversed(label: &str) -> Option<bool> {
    ["0", "1"].contains(&label).then_some(label == "1")
}

fn tally<'a>(markers: impl Iterator<Item = &'a Marker>) -> [usize; 8] {
    let mut counts = [0; 8];
    markers.flat_map(|marker| &marker.calls).for_each(|&call| counts[call as usize] += 1);
    counts
}

impl Parts {
    fn is_x(&self, marker: &Marker) -> bool {
        self.x_name.as_ref().map_or(marker.chromosome.eq_ignore_ascii_case("X"), |name| *name == marker.chromosome)
    }

    fn lineages(&self, kind: Kind) -> Result<Vec<Lineage>> {
        let on_x: Vec<&Marker> = self.markers.iter().filter(|marker| self.is_x(marker)).collect();
        let count = self.ids.len();
        let given = |flags: &Option<Vec<Option<bool>>>, i: usize, name: &str| -> Result<Option<bool>> {
            match flags.as_ref().map(|flags| flags[i]) {
                // Someone with no phenotype at all is never scanned.
                Some(None) if !on_x.is_empty() && self.pheno.columns.iter().any(|column| !column.is_missing(i)) => {
                    bail!("individual `{}` has no `{name}`, which the X chromosome needs", self.ids[i]; "fill it in, or leave that individual out of the file")
                }
                flag => Ok(flag.map(|flag| flag.unwrap_or(false))),
            }
        };
        let seen =
            |rows: &[usize], genotype: u8| on_x.iter().any(|marker| rows.iter().any(|&i| marker.calls[i] == genotype));
        let everyone: Vec<usize> = (0..count).collect();
        let all_male = !kind.is_inbred() && !on_x.is_empty() && !seen(&everyone, call::AB);
        let males: Vec<bool> = (0..count)
            .map(|i| Ok(!kind.is_inbred() && given(&self.is_male, i, "sex")?.unwrap_or(all_male)))
            .collect::<Result<_>>()?;
        let females: Vec<usize> = (0..count).filter(|&i| !males[i]).collect();
        let [has_aa, has_bb] = [call::AA, call::BB].map(|genotype| seen(&females, genotype));
        if has_aa
            && has_bb
            && !kind.is_inbred()
            && (self.is_male.is_none() || (kind == Kind::F2 && self.is_reversed.is_none()))
        {
            bail!("the X chromosome has heterozygotes and both homozygotes, so it needs each individual's sex and cross direction";
                "add the columns `sex` (0 female, 1 male) and `pgm` (0 for (A×B)×(A×B), 1 for the reverse)");
        }
        let lineage = |i: usize| {
            let is_reversed = || {
                Ok::<_, crate::error::Error>(given(&self.is_reversed, i, "pgm")?.unwrap_or(kind == Kind::F2 && has_bb))
            };
            Ok(if males[i] {
                Lineage::Male
            } else if is_reversed()? {
                Lineage::Reverse
            } else {
                Lineage::Forward
            })
        };
        (0..count).map(lineage).collect()
    }

    pub fn assemble(self, remarks: &mut Vec<String>) -> Result<Cross> {
        if self.markers.is_empty() || self.ids.is_empty() {
            bail!("there are no markers, or no individuals");
        }
        require_distinct(&self.ids, "genotypes")?;
        if let Some(marker) = self.markers.iter().find(|marker| marker.chromosome.is_empty()) {
            bail!("marker `{}` has no chromosome", marker.name);
        }
        let has_autosomes = self.markers.iter().any(|marker| !self.is_x(marker));
        let counts = tally(self.markers.iter().filter(|marker| !self.is_x(marker) && has_autosomes));
        let kind = self.kind.map_or_else(|| codes::kind_of(&counts), Ok)?;
        let recurrent = if counts[call::BB as usize] > counts[call::AA as usize] && kind == Kind::Backcross {
            call::BB
        } else {
            call::AA
        };
        let mut genotypes = genome::Cross {
            kind,
            recurrent,
            lineages: self.lineages(kind)?,
            chromosomes: Vec::new(),
            positions: Vec::new(),
            calls: Vec::new(),
        };

        let (_, numbers) = Column::texts_from(self.markers.iter().map(|marker| marker.chromosome.clone())).distinct();
        let mut names = Vec::new();
        for mut members in Factor::of(&Column::numbers_from(numbers.iter().map(|&number| number as f64))).groups() {
            members.sort_by(|&a, &b| self.markers[a].position.total_cmp(&self.markers[b].position));
            let (first, start) = (&self.markers[members[0]], names.len());
            genotypes.chromosomes.push(Chromosome {
                name: first.chromosome.to_string(),
                is_x: self.is_x(first),
                markers: start..start + members.len(),
            });
            for marker in members.iter().map(|&member| &self.markers[member]) {
                names.push(marker.name.clone());
                genotypes.positions.push(marker.position);
                genotypes.calls.extend(&marker.calls);
            }
        }
        let markers: Names = names.into_iter().collect();
        if let Some(name) = markers.first_repeated() {
            bail!("the marker `{name}` appears twice");
        }
        let (typed, dropped) =
            (genotypes.calls.iter().filter(|&&own| own != call::MISSING).count(), genotypes.drop_impossible_calls());
        let what = if kind.is_inbred() {
            "heterozygous, which inbred lines are not".into()
        } else {
            format!("impossible in this {}", kind.name())
        };
        if 5 * dropped > typed {
            bail!("{dropped} of the {typed} calls are {what}"; "check `type`, `genotypes`, and any `sex` and `pgm` columns");
        } else if dropped > 0 {
            remarks.push(format!("{} set to missing: {what}", counted(dropped, "call")));
        }
        Ok(Cross { genotypes: Arc::new(genotypes), markers, ids: self.ids, pheno: self.pheno, codes: self.codes })
    }
}
