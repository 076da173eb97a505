//! The contract of [`Store`].

use std::io::{ErrorKind, Read, Write};

use wikiparq_backend::in_parallel;
use wikiparq_backend::store::{Draft, Folder, S3, Store};

suite!(
    [folder, s3],
    [
        files_of_any_size_come_back,
        a_missing_file_is_not_found,
        a_range_is_exact_or_an_error,
        a_stream_goes_on_past_its_likely_end,
        a_draft_is_unseen_until_it_is_committed,
        a_dropped_draft_leaves_nothing,
        rival_writers_leave_one_whole_file,
        listings_are_in_byte_order_and_stay_in_their_folder,
        listing_and_deleting_go_past_a_thousand_files,
        deleting_ignores_missing_files,
        odd_names_stay_as_they_are,
        no_path_leaves_the_store,
    ]
);

/// Larger than a folder draft's buffer, a stream's window and an S3 upload part.
const LARGE: usize = 17 << 20;

fn folder(check: fn(&dyn Store)) {
    let parent = tempfile::tempdir().unwrap();
    check(&Folder::new(parent.path().join("store")));
}

fn s3(check: fn(&dyn Store)) {
    check(&S3::new(&crate::server("WIKIPARQ_TEST_BUCKET"), &format!("conformance/{:x}", fastrand::u64(..))));
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

fn draft(store: &dyn Store, path: &str, bytes: &[u8]) -> Box<dyn Draft> {
    let mut draft = store.draft(path, "tmp/");
    bytes.chunks(300_000).for_each(|piece| draft.write_all(piece).unwrap());
    draft
}

fn put(store: &dyn Store, path: &str, bytes: &[u8]) {
    store.commit(vec![draft(store, path, bytes)]).unwrap();
}

/// Writes files whose content is their own path.
fn put_all(store: &dyn Store, paths: &[impl AsRef<str>]) {
    store.commit(paths.iter().map(|path| draft(store, path.as_ref(), path.as_ref().as_bytes())).collect()).unwrap();
}

fn paths(store: &dyn Store, folder: &str) -> Vec<String> {
    store.list(folder).unwrap().into_iter().map(|(path, _)| path).collect()
}

#[track_caller]
fn kind<T>(result: std::io::Result<T>) -> ErrorKind {
    result.err().expect("it should have failed").kind()
}

fn files_of_any_size_come_back(store: &dyn Store) {
    for length in [LARGE, 16 << 20, 1, 0] {
        let bytes = noise(length);
        put(store, "a/file", &bytes);
        assert!(store.read("a/file").unwrap() == bytes, "{length}");
        assert_eq!(store.size("a/file").unwrap(), length as u64);
        assert_eq!(store.list("").unwrap(), [("a/file".to_owned(), length as u64)]);
    }
}

fn a_missing_file_is_not_found(store: &dyn Store) {
    assert!(paths(store, "").is_empty() && store.folders("").unwrap().is_empty());
    put_all(store, &["a/file"]);
    for path in ["a/other", "b/file"] {
        assert_eq!(kind(store.read(path)), ErrorKind::NotFound);
        assert_eq!(kind(store.size(path)), ErrorKind::NotFound);
        assert_eq!(kind(store.read_range(path, 0..1)), ErrorKind::NotFound);
        assert_eq!(kind(store.stream(path, 1, 0..1).and_then(|mut file| file.read(&mut [0]))), ErrorKind::NotFound);
    }
    assert_eq!(kind(store.size("a")), ErrorKind::NotFound, "a folder is not a file");
}

fn a_range_is_exact_or_an_error(store: &dyn Store) {
    put(store, "file", b"0123456789");
    for (range, expected) in [(0..10, "0123456789"), (3..5, "34"), (9..10, "9"), (4..4, ""), (10..10, "")] {
        assert_eq!(store.read_range("file", range).unwrap(), expected);
    }
    for range in [0..11, 9..11, 10..11, 20..30] {
        assert_eq!(kind(store.read_range("file", range)), ErrorKind::UnexpectedEof);
    }
}

fn a_stream_goes_on_past_its_likely_end(store: &dyn Store) {
    let (bytes, size) = (noise(LARGE), LARGE as u64);
    put(store, "file", &bytes);
    for likely in [0..size, size - 2_000_000..size - 1_999_999, size - 5..size - 5, size..size] {
        let mut read = Vec::new();
        store.stream("file", size, likely.clone()).unwrap().read_to_end(&mut read).unwrap();
        assert!(read == bytes[likely.start as usize..], "{likely:?}");
    }
}

fn a_draft_is_unseen_until_it_is_committed(store: &dyn Store) {
    put(store, "a/old", b"before");
    let mut drafts = vec![draft(store, "a/old", b"after"), draft(store, "a/new", &noise(LARGE))];
    drafts.iter_mut().for_each(|draft| draft.flush().unwrap());
    assert_eq!(paths(store, "a/"), ["a/old"]);
    assert_eq!(store.read("a/old").unwrap(), "before");
    store.commit(drafts).unwrap();
    assert_eq!(paths(store, ""), ["a/new", "a/old"]);
    assert_eq!(store.read("a/old").unwrap(), "after");
}

fn a_dropped_draft_leaves_nothing(store: &dyn Store) {
    drop([draft(store, "small", b"x"), draft(store, "large", &noise(LARGE))]);
    store.commit(Vec::new()).unwrap();
    assert!(paths(store, "").is_empty());
}

fn rival_writers_leave_one_whole_file(store: &dyn Store) {
    let versions = [0, 1, 2, 3].map(|extra| noise(1_500_000 + extra));
    let write_and_read = |bytes: &Vec<u8>| {
        put(store, "file", bytes);
        store.read("file")
    };
    for seen in in_parallel(versions.len(), &versions, write_and_read).unwrap() {
        assert!(versions.iter().any(|version| seen == version));
    }
}

fn listings_are_in_byte_order_and_stay_in_their_folder(store: &dyn Store) {
    let files = ["r/B", "r/a-b/x", "r/a.c", "r/a/x", "r/a/y/z", "r/ab/x", "rs/x"];
    put_all(store, &files);
    assert_eq!(paths(store, ""), files);
    assert_eq!(paths(store, "r/a/"), ["r/a/x", "r/a/y/z"]);
    assert_eq!(store.folders("r/").unwrap(), ["a", "a-b", "ab"]);
    assert!(paths(store, "none/").is_empty() && store.folders("none/").unwrap().is_empty());
}

fn listing_and_deleting_go_past_a_thousand_files(store: &dyn Store) {
    let files: Vec<String> = (0..1010).map(|number| format!("many/{number:04}/file")).collect();
    put_all(store, &files);
    assert_eq!(paths(store, "many/"), files);
    assert_eq!(store.folders("many/").unwrap().len(), files.len());
    store.delete(&files[1..]).unwrap();
    assert_eq!(paths(store, ""), files[..1]);
}

fn deleting_ignores_missing_files(store: &dyn Store) {
    put_all(store, &["a/x", "a/y", "b/x"]);
    store.delete(&[]).unwrap();
    store.delete(&["a/x", "a/none", "none/x", "b/x"].map(String::from)).unwrap();
    assert_eq!(paths(store, ""), ["a/y"]);
    put_all(store, &["b/x"]);
    assert_eq!(paths(store, ""), ["a/y", "b/x"]);
}

fn odd_names_stay_as_they_are(store: &dyn Store) {
    let files = ["%2E%2E%2Fx/part", "a b+c/d=e&f", "a#b?c/<d>", "é語/🦀"].map(String::from);
    put_all(store, &files);
    assert_eq!(paths(store, ""), files);
    files.iter().for_each(|path| assert_eq!(store.read(path).unwrap(), *path));
    store.delete(&files).unwrap();
    assert!(paths(store, "").is_empty());
}

fn no_path_leaves_the_store(store: &dyn Store) {
    for path in ["../x", "a/../../x"] {
        assert_eq!(kind(store.read(path)), ErrorKind::InvalidInput);
        assert_eq!(kind(store.size(path)), ErrorKind::InvalidInput);
        assert_eq!(kind(store.list(&format!("{path}/"))), ErrorKind::InvalidInput);
        assert_eq!(kind(store.delete(&[path.to_owned()])), ErrorKind::InvalidInput);
        assert_eq!(kind(store.commit(vec![draft(store, path, b"x")])), ErrorKind::InvalidInput);
    }
}
