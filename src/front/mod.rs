//! The ways in: scripts, the REPL, reports, lessons and Jupyter. All drive one `Notebook`.

mod cli;
mod commands;
mod complete;
mod console;
#[cfg(feature = "jupyter")]
mod jupyter;
mod learn;
mod manual;
pub mod notebook;
mod prompt;
mod repl;
mod report;

pub use cli::main;
