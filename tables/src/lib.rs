//! Bytes to rows to Parquet. Synchronous: it knows no network, queue or path.
//!
//! - [`dump`] cuts a dump into chunks of lines, and the [`Parser`] turns each line into [`rows`].
//! - [`scratch`] sorts rows into runs of small blocks, and merges blocks from any number of runs.
//! - [`parquet`] writes sorted rows as Parquet, and reads them back.
//! - [`processed`] flattens the other kind of source, and [`refs`] joins claims to labels.
//!
//! ```
//! use wikiparq_proto::{Plan, Set, Table};
//! use wikiparq_tables::{Parser, rows::records, schema::term, scratch::{Cut, Run}};
//!
//! let plan = Plan::default();
//! let (mut parser, mut run) = (Parser::new(&plan), Run::new(&plan, 0));
//! parser.line(br#"{"id":"Q9","labels":{"en":{"value":"nine"}}},"#, &mut run).unwrap();
//! parser.line(br#"{"id":"Q10","labels":{"en":{"value":"ten"}}}"#, &mut run).unwrap();
//!
//! let mut labels = Vec::new();
//! run.flush(&mut |set, table, key: &str, cut: Cut| {
//!     if (set, table, key) == (Set::Main, Table::Labels, "en") {
//!         let rows = records(cut.packed).flat_map(|record| record.rows());
//!         labels.extend(rows.map(|row| row.text(&term::VALUE).unwrap().to_owned()));
//!     }
//!     Ok(())
//! })
//! .unwrap();
//! assert_eq!(labels, ["ten", "nine"]); // In the byte order of their ids.
//! ```

pub mod changes;
mod compressor;
pub mod dump;
mod entity;
mod error;
mod json;
pub mod parquet;
pub mod processed;
pub mod refs;
pub mod repeats;
pub mod rows;
pub mod schema;
pub mod scratch;

pub use entity::{BadLine, Parser, PathStep, check_entity_form, general_path, path_steps};
pub use error::{Error, Result};
