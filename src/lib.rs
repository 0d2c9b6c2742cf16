pub mod data;
pub mod error;
pub mod interp;
pub mod output;
pub mod plot;
pub mod source;
pub mod stats;
pub mod syntax;
