//! A cross with its names and phenotypes, read from R/qtl's or R/qtl2's files.

mod assemble;
mod codes;
mod control;
mod csv;
mod sheet;

pub use control::from_archive;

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

    /// Only these individuals, and these markers, which must be in rising order.
    pub fn subset(&self, rows: &[usize], markers: &[usize]) -> Cross {
        Cross {
            genotypes: Arc::new(self.genotypes.subset(rows, markers)),
            markers: self.markers.take(markers),
            ids: self.ids.take(rows),
            pheno: self.pheno.take_rows(rows),
        }
    }
}

/// Reads any of the formats, and gives the cross with every file that it was read from.
pub fn load(path: &Path, options: &Options, context: &Context) -> Result<(Cross, Vec<PathBuf>)> {
    let (content, mut files, mut remarks) = (bytes::read(path)?, vec![path.to_path_buf()], Vec::new());
    let is_control = control::is_control_file(&path.to_string_lossy());
    if (is_control || content.starts_with(b"PK\x03\x04")) && options.phenotypes.is_some() {
        bail!("a control file names its own phenotypes, so leave `phenotypes` out");
    }
    let cross = if content.starts_with(b"PK\x03\x04") {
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
