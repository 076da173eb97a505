//! Bytes to rows to Parquet. Synchronous: it knows no network, queue or path.
//!
//! - [`dump`] reads a chunk of a dump as lines, and the [`Parser`] turns each line into [`rows`].
//! - [`sort`] sorts rows into runs of small blocks, and merges blocks from any number of runs.
//! - [`parquet`] writes sorted rows as Parquet, and reads them back.
//! - [`processed`] flattens processed tables, the other kind of source, and [`refs`] joins claims to labels.
//!
//! ```
//! use wikiparq_proto::{Plan, Set, Table, tables::term};
//! use wikiparq_tables::{Flusher, Parser, rows::bundles, sort::{BlockRows, Run}};
//!
//! let plan = Plan::default();
//! let mut parser = Parser::new(&plan);
//! let mut run = Run::default();
//! parser.line(br#"{"id":"Q9","labels":{"en":{"value":"nine"}}},"#, &mut run).unwrap();
//! parser.line(br#"{"id":"Q10","labels":{"en":{"value":"ten"}}}"#, &mut run).unwrap();
//!
//! let mut labels = Vec::new();
//! let mut sink = |set, table, key: &str, block: BlockRows| {
//!     if (set, table, key) == (Set::Main, Table::Labels, "en") {
//!         let rows = bundles(block.packed).flat_map(|bundle| bundle.rows());
//!         labels.extend(rows.map(|row| row.text(&term::VALUE).unwrap().to_owned()));
//!     }
//!     Ok(())
//! };
//! Flusher::new(&plan, 0, &mut sink).flush(&mut run).unwrap();
//! assert_eq!(labels, ["ten", "nine"]); // In the byte order of their ids.
//! ```

mod compressor;
pub mod diff_file;
pub mod dump;
mod entity;
mod error;
mod flusher;
mod json;
pub mod parquet;
pub mod processed;
mod ranges;
pub mod refs;
pub mod repeated_ids;
pub mod rows;
pub mod sort;
mod truthy;

pub use entity::{BadLine, Parser, PathStep, check_entity_form, general_path, path_steps};
pub use error::{Error, Result};
pub use flusher::Flusher;
pub use ranges::join_ranges;
