//! The releases of a store as a whole: which there are, which is the latest, and which may go.

mod cancel;
mod deletion;
mod discard;
mod inventory;
pub mod latest;
mod lookup;
mod prune;
mod series;
mod state;

pub use self::cancel::{cancel, end_epoch};
pub use self::deletion::Deletion;
pub use self::discard::{Discarded, discard, is_damaged};
pub use self::inventory::{Entry, inventory};
pub use self::lookup::Catalogue;
pub use self::state::{State, failures, heartbeat, is_link};
