//! Genome scans.
//!
//! A scan is a [`Source`](super::source::Source) of columns, a null model and a test. The engine hands each block of
//! columns to the null model, which turns it into LODs. Evidence, peaks and plots see only those and the positions.

mod copies;
pub mod diagnostics;
mod engine;
mod evidence;
mod interaction;
mod logistic;
pub mod mixture;
mod model;
mod null;
pub mod pairs;
pub mod permute;
pub(super) mod products;
mod regression;
mod related;
mod result;
mod rotated;
mod rounded;
mod screen;
mod stepwise;
pub mod table;
pub mod traits;
pub(super) mod whiten;

pub use evidence::{Rivals, confirmed_share, is_selective, normal_scores_of};
pub use logistic::BinaryTrait;
pub use model::{Method, Model, Response, is_binary};
pub use null::{LEAST_UNEXPLAINED, Sizes};
pub use related::Whitened;
pub use result::{Scan, peaks_only};

#[cfg(test)]
mod tests;
