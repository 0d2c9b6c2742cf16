//! R/qtl2's format: a control file in YAML or JSON that names the others, loose or in a zip.

use super::assemble::{self, Marker, Parts};
use super::sheet::Sheet;
use super::{Cross, Options};
use crate::data::read::records::Separator;
use crate::data::read::{self, bytes};
use crate::data::{Names, Table, Text};
use crate::error::{Error, Result, bail, counted};
use crate::stats::Context;
use crate::stats::genome::{Kind, call};
use serde::Deserialize;
use serde_norway::{Mapping, Value as Yaml};
use std::io::Cursor;

/// JSON is YAML too, so one parser reads both.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Control {
    crosstype: String,
    geno: Yaml,
    pheno: Yaml,
    covar: Yaml,
    gmap: Yaml,
    genotypes: Mapping,
    geno_transposed: bool,
    pheno_transposed: bool,
    covar_transposed: bool,
    x_chr: Yaml,
    #[serde(rename = "na.strings")]
    na_strings: Yaml,
    sep: Option<char>,
    sex: Mapping,
    cross_info: Yaml,
}

type Open<'a> = &'a mut dyn FnMut(&str) -> Result<Vec<u8>>;

pub fn is_control_file(name: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|extension| name.to_lowercase().ends_with(extension))
}

/// One value or a list of them, as text.
fn words(value: &Yaml) -> Vec<Text> {
    match value {
        Yaml::Sequence(items) => items.iter().flat_map(words).collect(),
        Yaml::String(text) => vec![text.into()],
        Yaml::Number(number) => vec![number.to_string().into()],
        Yaml::Bool(truth) => vec![truth.to_string().into()],
        _ => Vec::new(),
    }
}

fn look_up(mapping: &Mapping, key: &str) -> Option<Text> {
    mapping.iter().find(|(known, _)| words(known) == [key]).and_then(|(_, value)| words(value).pop())
}

pub fn from_archive(content: &[u8], options: &Options, remarks: &mut Vec<String>, context: &Context) -> Result<Cross> {
    let broken = |cause| Error::new(format!("this is not a readable zip file ({cause})"));
    let mut archive = zip::ZipArchive::new(Cursor::new(content)).map_err(broken)?;
    let names: Vec<String> = (0..archive.len())
        .filter_map(|i| Some(archive.by_index_raw(i).ok()?.enclosed_name()?.to_string_lossy().into()))
        .collect();
    let [control] =
        &names.iter().filter(|name| is_control_file(name) && !name.starts_with("__MACOSX")).collect::<Vec<_>>()[..]
    else {
        bail!("the zip file must hold exactly one control file, in .yaml or .json"; "a workbook must first be saved as .csv");
    };
    let (folder, own_name) = control.split_at(control.rfind('/').map_or(0, |slash| slash + 1));
    let mut allowance = bytes::expansion_limit(content.len());
    let mut open = |name: &str| {
        let (member, mut unpacked) = (
            archive
                .by_name(&format!("{folder}{name}"))
                .map_err(|_| Error::new(format!("the zip file lacks {name}")))?,
            Vec::new(),
        );
        allowance -= bytes::expand(member, allowance, &mut unpacked)?;
        Ok(unpacked)
    };
    read(&open(own_name)?, &mut open, options, remarks, context)
}

struct Files<'a> {
    open: Open<'a>,
    encoding: Option<&'a str>,
    separator: u8,
    missing: Vec<Text>,
    context: &'a Context,
}

impl Files<'_> {
    fn sheet(&mut self, name: &str, is_transposed: bool) -> Result<Sheet> {
        let (content, options) = (
            (self.open)(name)?,
            read::Options { separator: Some(Separator::Byte(self.separator)), ..Default::default() },
        );
        let sheet = bytes::decode(&content, self.encoding).and_then(|text| Sheet::read(&text, &options, self.context));
        let mut sheet = sheet.map_err(|error| error.within(name))?;
        sheet.is_transposed = is_transposed;
        Ok(sheet)
    }

    /// The columns of the files after their first, matched to `ids` by that one.
    fn table(
        &mut self,
        names: &[Text],
        is_transposed: bool,
        ids: &Names,
        what: &str,
        remarks: &mut Vec<String>,
    ) -> Result<Table> {
        let mut whole = Table { rows: ids.len(), ..Table::default() };
        for name in names {
            let sheet = self.sheet(name, is_transposed)?;
            let own = sheet.table(1, 1..sheet.shape().1, &self.missing, remarks).map_err(|error| error.within(name))?;
            let part =
                assemble::matched(&own, &sheet.labels(1, 0), ids, what, remarks).map_err(|error| error.within(name))?;
            part.iter().try_for_each(|(name, column)| whole.set(name, column.clone()))?;
        }
        Ok(whole)
    }

    /// Each marker's name, chromosome and position.
    fn map(&mut self, names: &[Text]) -> Result<Vec<(Text, Text, f64)>> {
        let mut entries = Vec::new();
        for name in names {
            let sheet = self.sheet(name, false)?;
            if sheet.shape().1 < 3 {
                bail!("{name} needs three columns: marker, chromosome and position");
            }
            for i in 1..sheet.shape().0 {
                let Some(position) = sheet.text(i, 2).parse().ok().filter(|at: &f64| at.is_finite()) else {
                    bail!(
                        "{name}, line {}: the position of marker `{}` is `{}`, not a number",
                        sheet.line(i, 2),
                        sheet.text(i, 0),
                        sheet.text(i, 2)
                    );
                };
                entries.push((sheet.text(i, 0).clone(), sheet.text(i, 1).clone(), position));
            }
        }
        Ok(entries)
    }

    /// The sex or the cross's direction, from a covariate or a file of its own, through the control file's codes.
    fn flags(
        &mut self,
        (name, entry): (&str, &Yaml),
        covariates: &Table,
        ids: &Names,
        meaning: fn(&str) -> Option<bool>,
    ) -> Result<Option<Vec<Option<bool>>>> {
        let codes = entry.as_mapping().cloned().unwrap_or_default();
        let column = match (look_up(&codes, "covar"), look_up(&codes, "file").or(words(entry).pop())) {
            (Some(covariate), _) => covariates.column(&covariate)?.clone(),
            (None, Some(file)) => self
                .table(&[file], false, ids, name, &mut Vec::new())?
                .columns
                .into_iter()
                .next()
                .ok_or_else(|| Error::new(format!("the file for `{name}` has only ids")))?,
            (None, None) => return Ok(None),
        };
        assemble::flags(
            &column,
            name,
            |label| meaning(&look_up(&codes, label).unwrap_or(label.into())),
            "one of the control file's codes",
        )
        .map(Some)
    }
}

pub fn read(
    content: &[u8],
    open: Open,
    options: &Options,
    remarks: &mut Vec<String>,
    context: &Context,
) -> Result<Cross> {
    let text = bytes::decode(content, options.encoding.as_deref())?;
    // The YAML reader's time grows with the square of the depth.
    let nest = |depth: usize, byte: u8| match byte {
        b'[' | b'{' => (depth < 200).then_some(depth + 1),
        b']' | b'}' => Some(depth.saturating_sub(1)),
        _ => Some(depth),
    };
    if text.bytes().try_fold(0, nest).is_none() {
        bail!("the control file has more than 200 nested brackets");
    }
    let control: Control = serde_norway::from_str(&text).map_err(|cause| Error::new(cause.to_string()))?;
    let named = Kind::NAMED
        .iter()
        .chain(&[("bc", Kind::Backcross)])
        .find(|(name, _)| *name == control.crosstype)
        .map(|(_, kind)| *kind);
    let Some(kind) = options.kind.or(named) else {
        bail!("the crosstype `{}` is not supported", control.crosstype; "the types are bc, f2, riself, risib and dh")
    };
    if words(&control.geno).is_empty() || words(&control.gmap).is_empty() {
        bail!("the control file must name a `geno` file and a `gmap` file");
    }
    let missing =
        Some(words(&control.na_strings)).filter(|given| !given.is_empty()).unwrap_or(vec!["-".into(), "NA".into()]);
    let separator = control.sep.filter(char::is_ascii).map_or(b',', |c| c as u8);
    let mut files = Files { open, encoding: options.encoding.as_deref(), separator, missing, context };
    let call_of = |code: &Text| match (
        if control.genotypes.is_empty() { Some(code.clone()) } else { look_up(&control.genotypes, code) }.as_deref(),
        kind.is_inbred(),
    ) {
        (Some("1"), _) => call::AA,
        (Some("2"), false) => call::AB,
        (Some("2" | "3"), _) => call::BB,
        (Some("4"), false) => call::NOT_BB,
        (Some("5"), false) => call::NOT_AA,
        _ => call::MISSING,
    };

    let map = files.map(&words(&control.gmap))?;
    let (mapped, mut markers, mut ids): (Names, _, _) =
        (map.iter().map(|(name, ..)| name.clone()).collect(), Vec::new(), None);
    let (mut unmapped, mut unknown) = (0, 0);
    for name in words(&control.geno) {
        let sheet = files.sheet(&name, control.geno_transposed)?;
        let (own, calls): (Names, Vec<u8>) = (sheet.labels(1, 0), sheet.words.iter().map(call_of).collect());
        let is_unknown: Vec<bool> = sheet
            .words
            .iter()
            .zip(&calls)
            .map(|(word, &own)| own == call::MISSING && !word.is_empty() && !files.missing.contains(word))
            .collect();
        let rows: Vec<Option<usize>> =
            ids.get_or_insert_with(|| own.clone()).iter().map(|id| own.position(id).map(|i| i + 1)).collect();
        for j in 1..sheet.shape().1 {
            let Some(index) = mapped.position(sheet.text(0, j)) else {
                unmapped += 1;
                continue;
            };
            unknown += rows.iter().flatten().filter(|&&i| is_unknown[sheet.word(i, j)]).count();
            let ((name, chromosome, position), calls) = (
                map[index].clone(),
                rows.iter().map(|row| row.map_or(call::MISSING, |i| calls[sheet.word(i, j)])).collect(),
            );
            markers.push((index, Marker { name, chromosome, position, calls }));
        }
    }
    remarks.extend((unmapped > 0).then(|| format!("left out {} that the map lacks", counted(unmapped, "marker"))));
    remarks.extend(
        (unknown > 0).then(|| {
            format!("{} with a code that `genotypes` does not list, set to missing", counted(unknown, "call"))
        }),
    );
    if !markers.is_empty() && markers.iter().all(|(_, marker)| marker.calls.iter().all(|&own| own == call::MISSING)) {
        bail!("no genotype has a code that the control file's `genotypes` lists");
    }
    markers.sort_by_key(|(index, _)| *index);

    let ids = ids.unwrap_or_default();
    let mut pheno = files.table(&words(&control.pheno), control.pheno_transposed, &ids, "phenotypes", remarks)?;
    let covariates = files.table(&words(&control.covar), control.covar_transposed, &ids, "covariates", remarks)?;
    for (name, column) in covariates.iter() {
        pheno.set(
            &if pheno.names.position(name).is_some() { format!("covar_{name}") } else { name.to_string() },
            column.clone(),
        )?;
    }
    let is_male = files.flags(("sex", &Yaml::Mapping(control.sex.clone())), &covariates, &ids, assemble::is_male)?;
    let is_reversed = files.flags(("cross_info", &control.cross_info), &covariates, &ids, assemble::is_reversed)?;
    let (markers, x_name) = (markers.into_iter().map(|(_, marker)| marker).collect(), words(&control.x_chr).pop());
    let known: Vec<(Text, u8)> =
        control.genotypes.keys().flat_map(words).map(|code| (code.clone(), call_of(&code))).collect();
    Parts { markers, ids, pheno, codes: super::spellings(&known), kind: Some(kind), x_name, is_male, is_reversed }
        .assemble(remarks)
}
