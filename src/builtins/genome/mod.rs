//! Crosses and genome scans.

mod charts;
pub mod check;
pub mod cross;
mod derivation;
mod joint;
pub mod multiple;
pub mod peaks;
pub mod permute;
pub mod scan;
mod subject;

pub use joint::joint_model;
