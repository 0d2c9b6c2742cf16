//! Crosses and genome scans.

mod charts;
pub mod check;
pub mod cross;
mod derivation;
pub mod joint;
pub mod multiple;
pub mod peaks;
pub mod permute;
pub mod scan;
mod subject;
