//! Real drivers and workers take turns over a faulty store and queue, in an order that only the seed decides.
//!
//! `WIKIPARQ_SEED=N cargo test --release --workspace simulation` replays a simulation, and prints its events if it
//! fails.

mod cases;
mod services;
mod weather;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use strum::VariantArray;
use wikiparq::driver::{Driver, Ending};
use wikiparq::planner::Goal;
use wikiparq_backend::queue::Queue;
use wikiparq_proto::{Job, LATEST, Message, Plan, Set, checksummed};
use wikiparq_release::{Access, LatestUpdate, Release, promote};
use wikiparq_worker::{Attempt, Worker};

use self::cases::{CASES, Case, DUMP, parts_among};
use self::services::{Files, Services, World};
use self::weather::{Fault, INJECTED, Weather};
use crate::seeds::for_each_seed;

/// Far more than any simulation needs.
const MAX_TURNS: u32 = 100_000;
/// After this many of its turns without a reply a coordinator lists the ledger, and later sends its jobs again.
const LIST_AFTER: u32 = 20;
const RESEND_AFTER: u32 = 50;

#[test]
fn a_hundred_disturbed_releases_have_the_bytes_of_an_undisturbed_one() {
    for_each_seed(100, |rng| _ = Simulation::run(rng));
}

#[test]
#[ignore = "it takes a minute, and tests/run runs it"]
fn a_thousand_disturbed_releases_have_the_bytes_of_an_undisturbed_one() {
    for_each_seed(1000, |rng| _ = Simulation::run(rng));
}

#[test]
fn a_seed_replays_exactly_and_every_fault_occurs() {
    let mut struck = BTreeSet::<&Fault>::new();
    for seed in 0..20 {
        let [first, second] = [(); 2].map(|()| Simulation::run(&mut Rng::with_seed(seed)));
        assert_eq!(first.story, second.story, "seed {seed}");
        let world = first.services.world();
        struck.extend(Fault::VARIANTS.iter().filter(|&&fault| world.weather.has_struck(fault)));
    }
    assert_eq!(struck, Fault::VARIANTS.iter().collect());
}

struct Simulation {
    rng: Rng,
    services: Services,
    release: Release,
    plan: Plan,
    worker: Worker,
    /// Jobs between their work and their commit, each with the turn from which it goes on.
    attempts: Vec<(u32, String, Attempt)>,
    has_two_coordinators: bool,
    turn: u32,
    story: Vec<String>,
}

/// Someone who runs a command again until it succeeds.
struct Coordinator {
    goal: Goal,
    process: Option<(Driver, Services)>,
    silent_turns: u32,
}

impl Simulation {
    fn run(rng: &mut Rng) -> Simulation {
        // The driver draws its first round from the thread's generator.
        fastrand::seed(rng.u64(..));
        let case = rng.choice(&*CASES).unwrap();
        let services = Services::new(Weather::new(rng.fork()), Files::from([(DUMP.to_owned(), case.dump.clone())]));
        let plan = Plan { file_per_key: rng.u32(..5) == 0, ..case.plan.clone() };
        let store = Arc::new(services.clone());
        let mut worker = Worker::new(store.clone(), Access::Only(store.clone()));
        worker.retry_pause = Duration::ZERO;
        let (release, has_two_coordinators) = (Release::new(store, &plan.name).unwrap(), rng.u32(..3) == 0);
        let (rng, attempts, story) = (rng.fork(), Vec::new(), Vec::new());
        let mut simulation =
            Simulation { rng, services, release, plan, worker, attempts, has_two_coordinators, turn: 0, story };
        simulation.store_plan();
        simulation.take_turns();
        simulation.check(case);
        simulation
    }

    /// Goes on after the promotion, until the last late job and write have had their chance to do harm.
    fn take_turns(&mut self) {
        let mut coordinators: Vec<Coordinator> = (0..=u32::from(self.has_two_coordinators))
            .map(|_| self.rng.choice([Goal::Release, Goal::Release, Goal::Group]).unwrap())
            .map(|goal| Coordinator { goal, process: None, silent_turns: 0 })
            .collect();
        while !coordinators.is_empty() || !self.attempts.is_empty() || self.is_anything_on_its_way() {
            self.turn += 1;
            assert!(self.turn < MAX_TURNS, "the release is stuck");
            self.services.world().weather.has_crashed = false;
            match self.rng.u32(..10) {
                0..3 => self.begin_job(),
                3..6 => self.finish_job(),
                6 => self.disturb_store(),
                _ => coordinators.retain_mut(|coordinator| self.rng.bool() || !self.coordinate(coordinator)),
            }
        }
    }

    fn is_anything_on_its_way(&self) -> bool {
        let world = self.services.world();
        !world.jobs.is_empty() || !world.late_writes.is_empty()
    }

    fn check(&self, case: &Case) {
        let files = self.services.world().files.clone();
        assert!(files.contains_key(&self.release.layout.manifest()) && files.contains_key(LATEST));
        let parts = parts_among(&files);
        let differs = |path: &&String| parts.get(*path) != case.parts.get(*path);
        assert_eq!(parts.keys().chain(case.parts.keys()).find(differs), None);
    }

    fn begin_job(&mut self) {
        let Some(delivery) = self.services.take(Duration::ZERO) else { return };
        let again = (delivery.envelope().clone(), delivery.attempt() + 1);
        let task = Job::decode(&again.0.body[..]).unwrap().task;
        let attempt = self.worker.work(delivery).expect("it is a job");
        if self.strikes(Fault::KilledWorker) || self.services.world().weather.has_crashed {
            return self.tell(format!("a worker dies with {task}"));
        }
        let mut pause = 0;
        if self.strikes(Fault::FrozenWorker) {
            pause = self.rng.u32(..1000);
            self.services.world().jobs.push_back(again);
        }
        self.tell(format!("a worker works on {task}, and pauses for {pause} turns"));
        self.attempts.push((self.turn + pause, task, attempt));
    }

    fn finish_job(&mut self) {
        self.rng.shuffle(&mut self.attempts);
        if let Some(index) = self.attempts.iter().position(|(due, ..)| *due <= self.turn) {
            let (_, task, attempt) = self.attempts.swap_remove(index);
            self.tell(format!("a worker finishes {task}"));
            self.worker.finish(attempt);
        }
    }

    fn disturb_store(&mut self) {
        let (services, layout) = (self.services.clone(), self.release.layout.clone());
        let World { weather, files, late_writes, .. } = &mut *services.world();
        if let Some((path, bytes)) = late_writes.pop_if(|_| self.rng.u32(..20) == 0) {
            self.tell(format!("{path} is written late"));
            files.insert(path, bytes);
        }
        if weather.strikes(Fault::FlippedBit) {
            let is_ledger = |path: &str| Set::ALL.iter().any(|&set| path.starts_with(&layout.state(set)));
            let scratch = files
                .iter_mut()
                .filter(|(path, bytes)| path.starts_with(&layout.work()) && !is_ledger(path) && !bytes.is_empty());
            if let Some((path, bytes)) = self.rng.choice(scratch.collect::<Vec<_>>()) {
                let (mut flipped, at) = (bytes.to_vec(), self.rng.usize(..bytes.len()));
                flipped[at] ^= 1 << self.rng.u32(..8);
                *bytes = flipped.into();
                self.tell(format!("a bit flips in byte {at} of {path}"));
            }
        }
    }

    /// Gives a coordinator one turn. Returns whether it has promoted the release.
    fn coordinate(&mut self, coordinator: &mut Coordinator) -> bool {
        match self.drive(coordinator) {
            Ok(None) if !self.strikes(Fault::KilledCoordinator) => return false,
            Ok(None) => self.tell("a coordinator is killed".into()),
            Ok(Some(Ending::Reached)) if coordinator.goal == Goal::Release => return true,
            Ok(Some(Ending::Reached)) => coordinator.goal = Goal::Release,
            Ok(Some(Ending::Failed(failures))) => {
                let is_excused = |cause: &str| cause.contains(INJECTED) || cause.contains("every worker that took it");
                assert!(failures.iter().all(|failure| is_excused(&failure.cause)), "{failures:?}");
                self.tell(format!("{} fails, which ends the epoch", failures[0].task));
                self.plan.epoch += 1;
                self.store_plan();
            }
            Ok(Some(ending)) => panic!("{ending:?}"),
            Err(error) if format!("{error:#}").contains(INJECTED) => self.tell("a coordinator gives up".into()),
            Err(error) => panic!("{error:#}"),
        }
        coordinator.process = None;
        false
    }

    /// One round of what a session does, with turns for a clock.
    fn drive(&mut self, coordinator: &mut Coordinator) -> Result<Option<Ending>> {
        let Coordinator { goal, process, silent_turns } = coordinator;
        let Some((driver, queue)) = process else {
            let invocation = format!("{:x}", self.rng.u64(..));
            let queue = self.services.for_invocation(&invocation);
            queue.listen(&invocation)?;
            let (access, plan) = (Access::Only(self.release.store.clone()), self.plan.clone());
            *process = Some((Driver::new(access, "/store", plan, *goal, Arc::new(queue.clone()), &invocation)?, queue));
            return Ok(None);
        };
        if let Some(ending) = driver.advance()? {
            if matches!(ending, Ending::Reached) && *goal == Goal::Release {
                promote(&self.release, &self.plan, driver.ledger(), LatestUpdate::IfUnfinished)?;
                self.tell("a coordinator has promoted the release".into());
            }
            return Ok(Some(ending));
        }
        let replies = queue.replies(Duration::ZERO);
        *silent_turns = if replies.is_empty() { *silent_turns + 1 } else { 0 };
        driver.receive(replies)?;
        if self.rng.u32(..8) > 0 {
            return Ok(None);
        }
        driver.check_plan()?;
        driver.forward_dead_letters()?;
        // Without a broker nothing is sent again, so only what needs a broker may count on that.
        let has_broker = self.has_two_coordinators || self.services.world().weather.has_struck(Fault::LostMessage);
        if *silent_turns >= LIST_AFTER && driver.refresh()? {
            *silent_turns = 0;
        } else if *silent_turns >= RESEND_AFTER && has_broker && queue.depth()?.ready == 0 {
            self.tell("a coordinator sends its jobs again".into());
            driver.start_over()?;
            *silent_turns = 0;
        }
        Ok(None)
    }

    fn store_plan(&self) {
        self.services.world().files.insert(self.release.layout.plan(), checksummed::encode(&self.plan).into());
    }

    fn strikes(&self, fault: Fault) -> bool {
        self.services.world().weather.strikes(fault)
    }

    fn tell(&mut self, event: String) {
        self.story.push(format!("{:>6}: {event}", self.turn));
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{:?}", self.story.join("\n"), self.services.world().weather.faults);
        }
    }
}
