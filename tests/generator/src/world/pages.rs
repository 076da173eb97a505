//! Pages are numbered from 0 in the order of their creation, and each holds one entity.

use fastrand::Rng;

use super::classes;
use super::properties::{Properties, Property};
use crate::random::{Draws, mix};
use crate::text::{Put, put};

const LAST_ITEM: u64 = 141_000_000;
const PAGES_PER_PROPERTY: u64 = 200;
/// The share of all pages over which oldness falls to about a third.
const OLD_SHARE: f64 = 0.02;

#[derive(Clone, Copy)]
pub enum Id {
    Item(u64),
    Property(Property),
}

impl Put for Id {
    fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Item(number) => put!(out, "Q", number),
            Self::Property(property) => put!(out, property),
        }
    }
}

pub struct Pages {
    pub count: u64,
    seed: u64,
    last_item: u64,
    /// The pages of properties and known items, in order.
    fixed: Vec<(u64, Id)>,
}

impl Pages {
    pub fn new(seed: u64, count: u64, properties: &Properties) -> Self {
        let last_item = LAST_ITEM.max(count);
        // A known item takes the page that could otherwise draw its number, so that no id occurs twice.
        let items = classes::all_known().map(|number| ((number * count - 1) / last_item, Id::Item(number)));
        let mut properties: Vec<_> = properties.commonest((count / PAGES_PER_PROPERTY) as usize).collect();
        properties.sort_by_key(|property| property.number);
        let gap = count / (properties.len() as u64 + 1);
        let properties = (1..).zip(properties).map(|(place, property)| (place * gap, Id::Property(property)));

        let mut fixed: Vec<_> = items.chain(properties).collect();
        fixed.sort_by_key(|&(page, id)| (page, if let Id::Item(number) = id { number } else { 0 }));
        let mut first_free = 0;
        for (page, _) in &mut fixed {
            *page = first_free.max(*page);
            first_free = *page + 1;
        }
        Self { count, seed, last_item, fixed }
    }

    /// Items' numbers rise with their pages, with random gaps.
    pub fn id(&self, page: u64) -> Id {
        if let Ok(index) = self.fixed.binary_search_by_key(&page, |&(page, _)| page) {
            return self.fixed[index].1;
        }
        let first_number = |page: u64| page * self.last_item / self.count + 1;
        let (first, end) = (first_number(page), first_number(page + 1));
        Id::Item(first + mix(self.seed, page) % (end - first))
    }

    /// The number of an item for a claim to name. A few old items are named most, and a share is named rarely.
    pub fn target(&self, rng: &mut Rng) -> u64 {
        let page = if rng.chance(0.2) { rng.u64(..self.count) } else { rng.skewed(self.count) };
        self.item_at(page)
    }

    pub fn item_at(&self, page: u64) -> u64 {
        match self.id(page) {
            Id::Item(number) => number,
            Id::Property(_) => classes::ROOT,
        }
    }

    /// From 0 for the first page to 1 for the last.
    pub fn position(&self, page: u64) -> f64 {
        page as f64 / self.count as f64
    }

    /// 1 for the first page, and soon nearly 0.
    pub fn oldness(&self, page: u64) -> f64 {
        (-self.position(page) / OLD_SHARE).exp()
    }
}
