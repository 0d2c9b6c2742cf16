//! A cross with its names and phenotypes, read from R/qtl's or R/qtl2's files.

mod assemble;
mod codes;
mod control;
mod csv;
mod edit;
mod sheet;
mod write;

pub use codes::spellings;
pub use control::from_archive;
pub use write::write;

use super::read::bytes;
use super::{Column, Names, Table, Text};
use crate::error::{Result, bail};
use crate::stats::Context;
use crate::stats::genome::{self, Kind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone)]
pub struct Cross {
    pub genotypes: Arc<genome::Cross>,
    pub markers: Names,
    pub ids: Names,
    pub pheno: Table,
    /// How its file wrote AA, AB and BB.
    pub codes: [Text; 3],
}

#[derive(Clone, Default)]
pub struct Options {
    pub kind: Option<Kind>,
    /// The codes for AA, AB, BB, not BB and not AA; or for inbred lines, AA and BB.
    pub genotypes: Option<Vec<Text>>,
    pub phenotypes: Option<PathBuf>,
    pub encoding: Option<Text>,
}

impl Cross {
    /// Each marker's chromosome.
    pub fn marker_chromosomes(&self) -> Column {
        Column::texts_from(
            self.genotypes
                .chromosomes
                .iter()
                .flat_map(|chromosome| chromosome.markers.clone().map(|_| &chromosome.name)),
        )
    }

    /// How the file wrote a complete call.
    pub fn code_of(&self, call: u8) -> &Text {
        &self.codes[(call.trailing_zeros() as usize).min(2)]
    }

    pub fn has_x(&self) -> bool {
        self.genotypes.chromosomes.iter().any(|chromosome| chromosome.is_x)
    }

    /// Only these individuals, and these markers, which must be in rising order.
    pub fn subset(&self, rows: &[usize], markers: &[usize]) -> Cross {
        Cross {
            genotypes: Arc::new(self.genotypes.subset(rows, markers)),
            markers: self.markers.take(markers),
            ids: self.ids.take(rows),
            pheno: self.pheno.take_rows(rows),
            codes: self.codes.clone(),
        }
    }
}

/// Reads any of the formats, and gives the cross with every file that it was read from.
pub fn load(path: &Path, options: &Options, context: &Context) -> Result<(Cross, Vec<PathBuf>)> {
    let (content, mut files, mut remarks) = (bytes::read(path)?, vec![path.to_path_buf()], Vec::new());
    let is_control = control::is_control_file(&path.to_string_lossy());
    if (is_control || bytes::is_zip(&content)) && options.phenotypes.is_some() {
        bail!("a control file names its own phenotypes, so leave `phenotypes` out");
    }
    let cross = if bytes::is_zip(&content) {
        from_archive(&content, options, &mut remarks, context)
    } else if is_control {
        let mut beside = |name: &str| {
            files.push(path.with_file_name(name));
            bytes::read(&path.with_file_name(name))
        };
        control::read(&content, &mut beside, options, &mut remarks, context)
    } else {
        files.extend(options.phenotypes.clone());
        csv::read(&content, options, &mut remarks, context)
    };
    let cross = cross.map_err(|error| error.within(path.display()))?;
    if !remarks.is_empty() {
        context.note(format!("{}: {}", path.display(), remarks.join("; ")));
    }
    Ok((cross, files))
}
