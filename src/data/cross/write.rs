//! Writes a cross in R/qtl's csv layout, with that program's usual codes.

use super::Cross;
use crate::data::write::{would_change, write_cell, write_text};
use crate::data::{Column, Text, number};
use crate::stats::Context;
use crate::stats::genome::{Lineage, call};
use std::io::{self, Write};

fn code(own: u8) -> &'static str {
    match own {
        call::AA => "A",
        call::AB => "H",
        call::BB => "B",
        call::NOT_AA => "C",
        call::NOT_BB => "D",
        _ => "-",
    }
}

/// The phenotypes, with the columns that give the ids and the X's groups where they lack them.
fn phenotypes(cross: &Cross) -> Vec<(Text, Column)> {
    let flags =
        |wanted: Lineage| Column::numbers_from(cross.genotypes.lineages.iter().map(|&own| f64::from(own == wanted)));
    let mut needed = vec![("id", Column::texts_from(cross.ids.iter().cloned()))];
    if cross.has_x() {
        needed.extend([("sex", flags(Lineage::Male)), ("pgm", flags(Lineage::Reverse))]);
    }
    let gives_groups = |name: &str, column: &Column| {
        let meaning = if name == "sex" { super::assemble::is_male } else { super::assemble::is_reversed };
        let own = super::assemble::flags(column, name, meaning, "");
        own.is_ok_and(|own| {
            own.iter().zip(&cross.genotypes.lineages).all(|(flag, &lineage)| match name {
                "sex" => *flag == Some(lineage == Lineage::Male),
                _ => lineage == Lineage::Male || *flag == Some(lineage == Lineage::Reverse),
            })
        })
    };
    let mut columns: Vec<(Text, Column)> =
        cross.pheno.iter().map(|(name, column)| (name.clone(), column.clone())).collect();
    for (name, column) in needed {
        match cross.pheno.names.position_in_any_case(name) {
            Some(j) if name == "id" || gives_groups(name, &columns[j].1) => continue,
            // It is in the user's own codes, which only the control file could explain.
            Some(j) => columns[j].0 = format!("{}_as_given", columns[j].0).into(),
            None => {}
        }
        columns.push((name.into(), column));
    }
    columns
}

pub fn write(cross: &Cross, file: &mut dyn Write, context: &Context) -> io::Result<()> {
    let (columns, genotypes) = (phenotypes(cross), &cross.genotypes);
    if genotypes.chromosomes.iter().any(|own| !own.is_x && own.name.eq_ignore_ascii_case("X")) {
        return Err(io::Error::other("an autosome is called X, which in this format always means the X chromosome"));
    }
    let mut lines = [String::new(), ",".repeat(columns.len()), ",".repeat(columns.len())];
    for name in columns.iter().map(|(name, _)| name).chain(cross.markers.iter()) {
        write_text(name, false, &mut lines[0]);
        lines[0].push(',');
    }
    for chromosome in &genotypes.chromosomes {
        for marker in chromosome.markers.clone() {
            write_text(if chromosome.is_x { "X" } else { &chromosome.name }, false, &mut lines[1]);
            lines[1].push(',');
            lines[2] += &(number::exact(genotypes.positions[marker]) + ",");
        }
    }
    let mut finish = |line: &str| writeln!(file, "{}", &line[..line.len() - 1]);
    lines.iter().try_for_each(|line| finish(line))?;
    let protected: Vec<bool> = columns.iter().map(|(_, column)| would_change(column)).collect();
    for row in 0..cross.ids.len() {
        context.check().map_err(io::Error::other)?;
        let mut line = String::new();
        for ((_, column), &protect) in columns.iter().zip(&protected) {
            write_cell(column, row, protect, &mut line);
            line.push(',');
        }
        line.extend((0..cross.markers.len()).flat_map(|marker| [code(genotypes.calls_at(marker)[row]), ","]));
        finish(&line)?;
    }
    Ok(())
}
