//! Notices a name that occurs twice in one JSON map.

use crate::rows::Interner;

/// The names are forgotten between maps once there are more than this, to bound memory.
const MAX_KEPT_NAMES: usize = 1 << 16;

/// Finds repeats among names that have numbers. Beginning a map costs nothing, however large the last one was.
#[derive(Default)]
pub(super) struct SeenNumbers {
    /// For each name's number, the map that it was last seen in.
    last_maps: Vec<u64>,
    map: u64,
}

impl SeenNumbers {
    #[inline(always)]
    pub(super) fn begin_map(&mut self) {
        self.map += 1;
    }

    #[inline(always)]
    pub(super) fn is_repeat(&mut self, key: u32) -> bool {
        if key as usize >= self.last_maps.len() {
            self.last_maps.resize(key as usize + 1, 0);
        }
        std::mem::replace(&mut self.last_maps[key as usize], self.map) == self.map
    }
}

/// Finds repeats among any names, by numbering them first.
#[derive(Default)]
pub(super) struct SeenNames {
    keys: Interner,
    numbers: SeenNumbers,
}

impl SeenNames {
    #[inline(always)]
    pub(super) fn begin_map(&mut self) {
        if self.keys.len() > MAX_KEPT_NAMES {
            self.keys.clear();
        }
        self.numbers.begin_map();
    }

    #[inline(always)]
    pub(super) fn is_repeat(&mut self, key: &[u8]) -> bool {
        self.numbers.is_repeat(self.keys.intern(key))
    }
}

/// A repeat finder for each kind of map that can be open at the same time.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) terms: SeenNumbers,
    pub(super) properties: SeenNames,
    /// The properties of a statement's qualifiers, or of one reference.
    pub(super) snaks: SeenNames,
}
