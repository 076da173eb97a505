//! Turns one chunk of any kind of source into sorted runs.

use std::sync::Arc;

use wikiparq_proto::{Compression, Frame, Input, Layout, ListedChunk, Notes, Record, Stage, Step, Table, checksummed};
use wikiparq_release::{Release, ReleaseError, Result, StoredFile};
use wikiparq_tables::dump::{Chunk, Lines};
use wikiparq_tables::parquet::{IdRange, Reader, Selection, Wanted};
use wikiparq_tables::processed::Flattener;
use wikiparq_tables::sort::{BlockRows, Run};
use wikiparq_tables::{BadLine, Error as TableError, Flusher, Parser, refs};

use crate::context::{Context, Output};
use crate::run_files::RunFiles;
use crate::source;

pub(super) fn run(context: &Context) -> Result<Output> {
    let plan = context.plan;
    let index = context.task.index;
    if plan.chunk_count().is_some_and(|count| index >= count) {
        return Err(ReleaseError::Fatal(format!("the plan has no chunk {index}")));
    }
    let mut files = RunFiles::new(context, plan.partitioned(index));
    let sink = &mut |set, table, key: &str, block: BlockRows| files.write(set, table, key, block);
    let mut run = Run::default();
    let flusher = &mut Flusher::new(plan, index, sink);
    let listed = || &plan.chunks[index as usize];
    let record = match plan.input() {
        Input::Ranges => range(context, &mut run, flusher)?,
        Input::Stream => piece(context, &mut run, flusher)?,
        Input::Processed | Input::ProcessedAlone => processed(context, listed(), &mut run, flusher)?,
        Input::Subset => subset(context, listed(), &mut run, flusher)?,
    };
    flusher.flush(&mut run)?;
    Ok(Output {
        files: files.finish()?,
        record: Record { tallies: run.tallies.to_vec(), ..record },
        ..Output::default()
    })
}

fn range(context: &Context, run: &mut Run, flusher: &mut Flusher) -> Result<Record> {
    let plan = context.plan;
    let source = &context.plan.source;
    let range = plan.chunk_range(context.task.index);
    let mut reader =
        source::Hashing::new(source::open(context.release, plan, context.access, range.clone())?, !plan.fetch);
    let chunk = Chunk::open(&mut reader, source.compression(), range)
        .map_err(|error| ReleaseError::in_file(&source.location, error))?;
    let mut lines = Lines::new(chunk);
    let parsed = parse(context, &mut lines, Chunk::place, run, flusher);
    let read_until = lines.reader().offset();
    let frame = lines.reader().frame().map(|frame| Frame { read_until: Some(read_until), ..frame.clone() });
    drop(lines);
    match parsed {
        Ok(notes) => Ok(Record { notes: Some(notes), frame, source_read: reader.finish(), ..Record::default() }),
        Err(TableError::BadSource(cause)) => {
            let read = frame.map(|frame| (frame.began, read_until));
            Err(ReleaseError::BadSource { cause: format!("{}: {cause}", source.location), read })
        }
        Err(other) => Err(other.into()),
    }
}

fn piece(context: &Context, run: &mut Run, flusher: &mut Flusher) -> Result<Record> {
    let release = context.release;
    let source = &context.plan.source;
    let writer = Stage::whole(Step::Ingest).task(context.task.index);
    let start = release.records(context.plan_id, [writer])?.remove(0).piece.unwrap_or_default().text_offset;
    let path = release.layout.piece(writer);
    let blame = |error| ReleaseError::blame(writer, &path, error);
    let open = || -> Result<Chunk, TableError> {
        let size = release.store.size(&path)?;
        Chunk::whole(release.store.stream(&path, size, 0..size)?, Compression::Zstd)
    };
    let of = if source.compression() == Compression::Plain { "" } else { " of the unpacked text" };
    match parse(
        context,
        &mut Lines::new(open().map_err(blame)?),
        |_, offset| format!("byte {}{of}", start + offset),
        run,
        flusher,
    ) {
        Ok(notes) => Ok(Record { notes: Some(notes), ..Record::default() }),
        // The fault is the source's only if our own copy of it is sound.
        Err(error @ TableError::BadSource(_)) => match open().and_then(|mut copy| copy.check_unit()) {
            Ok(()) => Err(ReleaseError::in_file(&source.location, error)),
            Err(TableError::BadSource(cause)) => Err(blame(TableError::BadFile(cause))),
            Err(other) => Err(blame(other)),
        },
        Err(other) => Err(other.into()),
    }
}

fn parse<'a>(
    context: &Context,
    lines: &mut Lines<Chunk<'a>>,
    place: impl Fn(&Chunk<'a>, u64) -> String,
    run: &mut Run,
    flusher: &mut Flusher,
) -> Result<Notes, TableError> {
    let mut parser = Parser::new(context.plan);
    while let Some((offset, line)) = lines.next(&place)? {
        match parser.line(line, run) {
            Ok(()) => {}
            Err(bad) if context.plan.skip_bad_lines && !bad.is_limit => parser.keep_bad_line(line, run),
            Err(BadLine { at, id, cause, is_limit }) => {
                lines.reader().check_unit()?;
                let place = place(lines.reader(), offset + at as u64);
                let id = id.map(|id| format!("{}: ", id.escape_debug()));
                let remedy = if is_limit { "" } else { " (--skip-bad-lines goes on past such lines)" };
                return Err(TableError::BadSource(format!("{place}: {}{cause}{remedy}", id.unwrap_or_default())));
            }
        }
        flusher.flush_if_full(run)?;
    }
    Ok(parser.into_notes())
}

fn processed(context: &Context, chunk: &ListedChunk, run: &mut Run, flusher: &mut Flusher) -> Result<Record> {
    let plan = context.plan;
    let (store, folder) = match plan.fetch {
        true => (context.release.store.clone(), context.release.layout.source()),
        false => (context.access.store(&plan.source.location)?, String::new()),
    };
    let mut flattener = Flattener::new(plan, chunk.set(), run);
    for table in plan.processed_tables().filter(|&table| plan.builds(table)) {
        let relative =
            Layout::processed_chunk((plan.input() == Input::Processed).then_some(chunk.set()), table, chunk.number);
        let path = format!("{folder}{relative}");
        let file = StoredFile::new(store.clone(), path.clone(), store.size(&path)?);
        let reader = Reader::open(Arc::new(file));
        let read = reader.and_then(|reader| flattener.read(table, &reader, flusher));
        read.map_err(|error| ReleaseError::in_file(&format!("{}/{relative}", plan.source.location), error))?;
    }
    Ok(Record { notes: Some(flattener.into_notes()), ..Record::default() })
}

/// Copies the chosen entities' rows from the parent release, and all the names that its claims use.
fn subset(context: &Context, chunk: &ListedChunk, run: &mut Run, flusher: &mut Flusher) -> Result<Record> {
    let set = chunk.set();
    let table = chunk.table();
    let chosen = selection(context.release)?;
    let everything = IdRange::default();
    let wanted: &dyn Wanted = if table == Table::ClaimsLabels { &everything } else { &chosen };
    for part in chunk.parts.iter().filter(|part| wanted.overlaps(part.min_id.as_bytes(), part.max_id.as_bytes())) {
        StoredFile::of(&context.release.store, part).read(|reader| {
            reader.scan(table.columns(), wanted, &mut |bundle| {
                match table {
                    Table::ClaimsLabels => refs::add_names(set, &part.key, bundle, run)?,
                    _ => run.add_bundle(set, table, &part.key, bundle)?,
                }
                flusher.flush_if_full(run)
            })
        })?;
    }
    Ok(Record::default())
}

fn selection(release: &Release) -> Result<Selection> {
    let path = release.layout.selection();
    if let Some(selection) = release.message(&path)?.and_then(Selection::from_stored) {
        return Ok(selection);
    }
    let text = release.get(&release.layout.selection_as_text())?.and_then(|bytes| checksummed::strip(&bytes));
    let text = text.ok_or_else(|| ReleaseError::Fatal(format!("{path} is missing or damaged: run `subset` again")))?;
    Ok(text.split(|&byte| byte == 0).filter(|id| !id.is_empty()).collect())
}
