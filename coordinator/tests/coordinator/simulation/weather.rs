//! The one source of chance, and so of every fault.

use std::collections::BTreeMap;
use std::io;

use fastrand::Rng;
use strum::VariantArray;
use wikiparq_backend::unavailable;

/// Part of the message of every error that the simulation causes.
pub(super) const INJECTED: &str = "a simulated outage";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, VariantArray)]
pub(super) enum Fault {
    /// A call to the store or the broker fails, perhaps after part or all of its effect.
    FailedCall,
    /// A process dies in a call, so all its later calls fail too.
    Crash,
    /// A write that failed takes effect after all, much later.
    LateWrite,
    /// A bit changes in a scratch file.
    FlippedBit,
    DuplicateMessage,
    LostMessage,
    /// A message overtakes others.
    Reordering,
    /// A worker stops between its work and its commit, for so long that its job goes to another.
    FrozenWorker,
    KilledWorker,
    /// A job has used up its deliveries.
    DeadLetter,
    KilledCoordinator,
}

impl Fault {
    /// The fault strikes at about one in this many chances.
    fn rarity(self) -> u32 {
        match self {
            Fault::LateWrite | Fault::Reordering => 2,
            Fault::DuplicateMessage | Fault::FrozenWorker | Fault::KilledWorker => 12,
            Fault::LostMessage | Fault::FlippedBit => 30,
            Fault::DeadLetter | Fault::KilledCoordinator => 100,
            Fault::FailedCall => 200,
            Fault::Crash => 600,
        }
    }

    /// How often the fault may strike. Faults must stop at some point, and a file that is damaged again and again ends
    /// a release, as it should.
    fn limit(self) -> u32 {
        if self == Fault::FlippedBit { 3 } else { 40 }
    }
}

pub(super) struct Weather {
    pub(super) rng: Rng,
    /// The faults of this simulation, and how often each has struck.
    pub(super) faults: BTreeMap<Fault, u32>,
    /// Whether the process whose turn it is has died.
    pub(super) has_crashed: bool,
}

impl Weather {
    /// Each simulation has only some kinds of fault, because the cure for one can hide another.
    pub(super) fn new(mut rng: Rng) -> Weather {
        let faults = Fault::VARIANTS.iter().filter(|_| rng.u32(..5) < 3).map(|&fault| (fault, 0)).collect();
        Weather { rng, faults, has_crashed: false }
    }

    pub(super) fn strikes(&mut self, fault: Fault) -> bool {
        let count = self.faults.get_mut(&fault).filter(|count| **count < fault.limit());
        count.filter(|_| self.rng.u32(..fault.rarity()) == 0).map(|count| *count += 1).is_some()
    }

    pub(super) fn has_struck(&self, fault: Fault) -> bool {
        self.faults.get(&fault).is_some_and(|&count| count > 0)
    }

    /// A point at which a call may fail.
    pub(super) fn call(&mut self) -> io::Result<()> {
        self.has_crashed = self.has_crashed || self.strikes(Fault::Crash);
        if self.has_crashed || self.strikes(Fault::FailedCall) { Err(unavailable(INJECTED)) } else { Ok(()) }
    }
}
