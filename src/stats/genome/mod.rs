//! Mapping QTL in experimental crosses.

pub mod chain;
pub mod check;
mod cross;
pub mod em;
pub mod loci;
pub mod multiple;
pub mod peaks;
pub mod permute;
mod products;
pub mod scan;
pub mod simulate;
mod traits;
mod whiten;

pub use cross::{Chromosome, Cross, Kind, Lineage, MapFunction, call};
