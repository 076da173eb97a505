//! Items whose ids matter. Every dump has them, unless it is tiny.

/// Every class is a subclass of this one, so its instances are all items.
pub const ROOT: u64 = 35120;
pub const SCHOLARLY_ARTICLE: u64 = 13_442_814;
/// The classes of the main set, the commonest first. A random id will not do, as it might be a scholarly class.
pub const MAIN: [u64; 24] = [
    5, 16521, 4_167_836, 523, 318, 7187, 4_167_410, 486_972, 8502, 11173, 8054, 79007, 3_305_213, 101_352, 4022, 532,
    11424, 482_994, 23397, 515, 16970, 41176, 571, 6256,
];
pub const UNITS: [u64; 5] = [11573, 712_226, 11570, 174_728, 7727];

pub fn is_class(number: u64) -> bool {
    number == SCHOLARLY_ARTICLE || MAIN.contains(&number)
}

pub fn all_known() -> impl Iterator<Item = u64> {
    [ROOT, SCHOLARLY_ARTICLE].into_iter().chain(MAIN).chain(UNITS)
}
