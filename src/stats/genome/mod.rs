//! Mapping QTL in experimental crosses.

pub mod chain;
pub mod check;
mod cross;
pub mod em;
mod haley_knott;
pub mod loci;
pub mod multiple;
pub mod peaks;
pub mod permute;
mod products;
pub mod scan;
pub mod simulate;
pub mod strata;
mod traits;
mod whiten;

pub use cross::{Chromosome, Cross, Kind, Lineage, MapFunction, call};
