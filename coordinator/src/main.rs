//! `wikiparq`: turns Wikidata's JSON dump into sorted Parquet tables.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    wikiparq::cli::main()
}
