pub mod data;
pub mod error;
pub mod source;
pub mod stats;
pub mod syntax;
