//! Writes a panel as PLINK's files or as VCF.

use super::plink::{EXTENSIONS, MAGIC, to_bed};
use super::vcf::COLUMNS;
use crate::error::{Result, bail, listed};
use crate::genetics::panel::Calls;
use crate::genetics::population::Population;
use crate::runtime::Context;
use crate::table::replace::replace_file;
use crate::table::{Column, Text, number};
use flate2::{Compression, GzBuilder};
use rayon::prelude::*;
use std::io::{self, Write};
use std::path::Path;

/// The most text in one of bgzip's blocks, which leaves room should it not compress.
const BLOCK: usize = 0xff00;

fn alleles(panel: &Population, marker: usize) -> &[Text; 2] {
    &panel.map.alleles.as_ref().expect("a panel's map has alleles")[marker]
}

/// Neither format can quote.
fn check_names(panel: &Population, is_break: fn(char) -> bool) -> Result<()> {
    let map = &panel.map;
    let of_map = map.names.iter().chain(map.chromosomes.iter().map(|each| &each.name));
    let mut all = panel.ids.iter().chain(of_map).chain(map.alleles.iter().flatten().flatten());
    if let Some(name) = all.find(|name| name.is_empty() || name.contains(is_break)) {
        bail!("this format cannot hold the name `{name}`, which is empty or has a space, tab or line break in it");
    }
    match map.positions.iter().position(|at| at.fract() != 0.0) {
        Some(marker) => bail!("the position of `{}` is not a whole number of base pairs", map.names[marker]),
        None => Ok(()),
    }
}

fn note_unsaved(panel: &Population, saved: &[&str], context: &Context) {
    let is_lost = |(name, column): &(&Text, &Column)| {
        *name != "id" && !saved.contains(&name.as_str()) && !column.is_all_missing()
    };
    let lost: Vec<&Text> = panel.pheno.iter().filter(is_lost).map(|(name, _)| name).collect();
    if !lost.is_empty() {
        let advice = "`t = x.pheno; t.id = x.ids; save(t, \"traits.csv\")` keeps them";
        context.note(format!("this format has no place for the phenotypes {}; {advice}", listed(&lost, 4)));
    }
}

/// A phenotype as the .fam writes it, if it would mean the same when read back.
fn fam_values(panel: &Population, name: &str) -> Option<Vec<f64>> {
    let column = panel.pheno.column(name).ok()?;
    if name == "sex" && column.is_text() {
        let code = |label: Option<Text>| match label.map(|label| label.to_lowercase()).as_deref() {
            Some("m" | "male") => Some(1.0),
            Some("f" | "female") => Some(2.0),
            Some(_) => None,
            None => Some(f64::NAN),
        };
        return column.labels().into_iter().map(code).collect();
    }
    let values = column.numbers()?;
    let is_among = |codes: &[f64]| values.iter().all(|value| value.is_nan() || codes.contains(value));
    match name {
        "sex" => is_among(&[1.0, 2.0]).then(|| values.to_vec()),
        _ if is_among(&[0.0, 1.0]) && values.contains(&1.0) => Some(values.iter().map(|value| value + 1.0).collect()),
        _ => (!is_among(&[0.0, 1.0, 2.0]) && !values.contains(&-9.0)).then(|| values.to_vec()),
    }
}

pub fn write_plink(panel: &Population, calls: &Calls, path: &Path, context: &Context) -> Result<()> {
    if calls.has_dosages() {
        bail!("a .bed holds only whole copies, and this panel has dosages"; "save it as .vcf.gz");
    }
    check_names(panel, char::is_whitespace)?;
    let [bed, bim, fam] = EXTENSIONS.map(|extension| path.with_extension(extension));
    let n = calls.individuals();
    replace_file(&bed, |file| {
        file.write_all(&MAGIC)?;
        for marker in 0..calls.markers() {
            context.check().map_err(io::Error::other)?;
            let mut bytes: Vec<u8> = calls.words(marker).iter().flat_map(|&word| to_bed(word).to_le_bytes()).collect();
            bytes[(n - 1) / 4] &= u8::MAX >> (2 * (n.next_multiple_of(4) - n));
            file.write_all(&bytes[..n.div_ceil(4)])?;
        }
        Ok(())
    })?;
    let map = &panel.map;
    replace_file(&bim, |file| {
        (0..map.len()).try_for_each(|j| {
            let [allele, other] = alleles(panel, j);
            let chromosome = &map.chromosomes[map.chromosome_of(j)].name;
            writeln!(file, "{chromosome}\t{}\t0\t{}\t{allele}\t{other}", map.names[j], map.positions[j])
        })
    })?;
    let [sex, phenotype] = ["sex", "phenotype"].map(|name| fam_values(panel, name));
    note_unsaved(panel, &[sex.as_ref().map_or("", |_| "sex"), phenotype.as_ref().map_or("", |_| "phenotype")], context);
    let cell = |values: &Option<Vec<f64>>, i: usize, missing: &str| {
        values.as_ref().map(|values| values[i]).filter(|value| !value.is_nan()).map_or(missing.into(), number::exact)
    };
    replace_file(&fam, |file| {
        let line = |(i, id)| writeln!(file, "0\t{id}\t0\t0\t{}\t{}", cell(&sex, i, "0"), cell(&phenotype, i, "-9"));
        panel.ids.iter().enumerate().try_for_each(line)
    })
}

fn vcf_header(panel: &Population, calls: &Calls) -> String {
    let mut header = String::from("##fileformat=VCFv4.3\n");
    header.extend(panel.map.chromosomes.iter().map(|chromosome| format!("##contig=<ID={}>\n", chromosome.name)));
    header += "##FORMAT=<ID=GT,Number=1,Type=String,Description=\"Genotype\">\n";
    if calls.has_dosages() {
        header += "##FORMAT=<ID=DS,Number=A,Type=Float,Description=\"Expected copies of ALT\">\n";
    }
    format!("{header}{COLUMNS}\t{}\n", panel.ids.join("\t"))
}

fn vcf_line(panel: &Population, calls: &Calls, marker: usize) -> Vec<u8> {
    let map = &panel.map;
    let chromosome = &map.chromosomes[map.chromosome_of(marker)].name;
    let [allele, other] = alleles(panel, marker);
    // PLINK writes 0 for an allele that nobody has.
    let is_unseen = || calls.values(marker).iter().all(|&copies| copies == 0.0 || copies.is_nan());
    let unknown = |allele: &Text| ["0", "."].contains(&allele.as_str());
    let allele = if unknown(allele) && is_unseen() {
        "."
    } else if unknown(allele) {
        "N"
    } else {
        allele
    };
    let other = if unknown(other) { "N" } else { other };
    let mut line =
        format!("{chromosome}\t{}\t{}\t{other}\t{allele}\t.\t.\t.\t", map.positions[marker], map.names[marker]);
    match calls.dosages(marker) {
        Some(dosages) => {
            line += "DS";
            line.extend(dosages.iter().map(|&x| if x.is_nan() { "\t.".into() } else { format!("\t{x}") }));
        }
        None => {
            line += "GT";
            let call = |i: usize| ["\t0/0", "\t0/1", "\t1/1", "\t./."][calls.code(marker, i) as usize];
            line.extend((0..calls.individuals()).map(call));
        }
    }
    (line + "\n").into_bytes()
}

/// A gzip member whose extra field gives its own size, less one.
fn block(text: &[u8]) -> io::Result<Vec<u8>> {
    let builder = GzBuilder::new().operating_system(255).extra(*b"BC\x02\0\0\0");
    let mut encoder = builder.write(Vec::new(), Compression::new(4));
    encoder.write_all(text)?;
    let mut block = encoder.finish()?;
    let size = (block.len() - 1) as u16;
    block[16..18].copy_from_slice(&size.to_le_bytes());
    Ok(block)
}

/// Compressed, it is in bgzip's blocks, so that it can be indexed.
pub fn write_vcf(panel: &Population, calls: &Calls, path: &Path, is_compressed: bool, context: &Context) -> Result<()> {
    check_names(panel, char::is_control)?;
    note_unsaved(panel, &[], context);
    replace_file(path, |file| {
        let mut write = |text: &[u8]| match is_compressed {
            true => file.write_all(&text.par_chunks(BLOCK).map(block).collect::<io::Result<Vec<_>>>()?.concat()),
            false => file.write_all(text),
        };
        write(vcf_header(panel, calls).as_bytes())?;
        for markers in Vec::from_iter(0..calls.markers()).chunks((1usize << 20).div_ceil(calls.individuals())) {
            context.check().map_err(io::Error::other)?;
            write(&markers.par_iter().map(|&marker| vcf_line(panel, calls, marker)).collect::<Vec<_>>().concat())?;
        }
        if is_compressed { file.write_all(&block(&[])?) } else { Ok(()) }
    })
}
