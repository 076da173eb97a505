//! The contract of [`Queue`].

use std::time::{Duration, Instant};

use wikiparq_backend::queue::{DELIVERY_LIMIT, Delivery, Depth, Envelope, Local, Queue, Rabbit};

suite!(
    [local, rabbit],
    [
        jobs_wait_for_a_subscriber,
        every_job_arrives_once_with_its_trace,
        a_job_that_is_always_given_back_becomes_a_dead_letter,
        a_job_in_hand_can_be_settled_after_unsubscribing,
        replies_reach_only_their_invocation,
    ]
);

/// How long to wait for something that must happen, however busy the machine is.
const RETRIES: Duration = Duration::from_secs(60);
/// How long to wait for something that must not happen.
const MOMENT: Duration = Duration::from_millis(200);

fn local(check: fn(&dyn Queue, u32)) {
    check(&Local::default(), 1);
}

fn rabbit(check: fn(&dyn Queue, u32)) {
    let protocol = own_protocol();
    check(&connect(protocol), protocol);
}

/// Each protocol version has its own queue, which keeps tests apart.
fn own_protocol() -> u32 {
    fastrand::u32(1000..)
}

fn connect(protocol: u32) -> Rabbit {
    Rabbit::connect(&crate::server("WIKIPARQ_TEST_AMQP").parse().unwrap(), protocol).unwrap()
}

fn jobs(count: u16) -> Vec<Envelope> {
    (0..count).map(|number| Envelope { body: number.to_be_bytes().into(), ..Envelope::default() }).collect()
}

#[track_caller]
fn take(queue: &dyn Queue) -> Box<dyn Delivery> {
    queue.take(RETRIES).expect("a job should have come")
}

#[track_caller]
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(began.elapsed() < RETRIES, "it never happened"),
        }
        std::thread::sleep(MOMENT / 10);
    }
}

#[track_caller]
fn await_depth(queue: &dyn Queue, ready: u32, workers: u32) {
    eventually(|| (queue.depth().unwrap() == Depth { ready, workers }).then_some(()));
}

fn jobs_wait_for_a_subscriber(queue: &dyn Queue, protocol: u32) {
    queue.send(protocol, jobs(2)).unwrap();
    assert!(queue.take(MOMENT).is_none());
    await_depth(queue, 2, 0);
    queue.subscribe(1);
    let held = take(queue);
    await_depth(queue, 1, 1);
    held.acknowledge();
}

fn every_job_arrives_once_with_its_trace(queue: &dyn Queue, protocol: u32) {
    // More jobs than are sent in one batch.
    let mut sent = jobs(600);
    sent[7].trace.insert("traceparent".into(), "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01".into());
    queue.subscribe(100);
    queue.send(protocol, sent.clone()).unwrap();
    for job in sent {
        let delivery = take(queue);
        assert_eq!((&delivery.envelope().body, &delivery.envelope().trace), (&job.body, &job.trace));
        assert_eq!(delivery.attempt(), 1);
        delivery.acknowledge();
    }
    assert!(queue.take(MOMENT).is_none());
}

fn a_job_that_is_always_given_back_becomes_a_dead_letter(queue: &dyn Queue, protocol: u32) {
    queue.subscribe(1);
    queue.send(protocol, jobs(1)).unwrap();
    for attempt in 1..=DELIVERY_LIMIT + 1 {
        let delivery = take(queue);
        assert_eq!(delivery.attempt(), attempt);
        assert!(queue.dead_letters().unwrap().is_empty());
        delivery.retry();
    }
    let letter = eventually(|| queue.dead_letters().unwrap().pop());
    assert_eq!(letter.envelope().body, jobs(1)[0].body);
    letter.acknowledge();
    assert!(queue.take(MOMENT).is_none() && queue.dead_letters().unwrap().is_empty());
}

fn a_job_in_hand_can_be_settled_after_unsubscribing(queue: &dyn Queue, protocol: u32) {
    queue.subscribe(2);
    queue.send(protocol, jobs(2)).unwrap();
    let held = [take(queue), take(queue)];
    queue.unsubscribe();
    held.into_iter().for_each(Delivery::acknowledge);
    // RabbitMQ counts a worker until its last job is settled.
    await_depth(queue, 0, 0);
    queue.send(protocol, jobs(1)).unwrap();
    await_depth(queue, 1, 0);
    assert!(queue.take(MOMENT).is_none());
}

fn replies_reach_only_their_invocation(queue: &dyn Queue, protocol: u32) {
    let [own, other] = [1, 2].map(|number| format!("{protocol:08x}{number:08x}"));
    queue.listen(&own).unwrap();
    for (invocation, body) in [(&own, "first"), (&other, "nobody listens"), (&own, "second")] {
        queue.reply(invocation, body.into()).unwrap();
    }
    let mut replies = Vec::new();
    eventually(|| {
        replies.append(&mut queue.replies(MOMENT));
        (replies.len() >= 2).then_some(())
    });
    assert_eq!(replies, ["first", "second"].map(str::as_bytes));
    assert!(queue.replies(MOMENT).is_empty());
}

// The remaining tests need several workers, which only a broker has.

#[test]
#[ignore = "it needs a server, which tests/run starts"]
fn a_worker_holds_no_more_than_its_capacity_and_its_jobs_outlive_it() {
    let protocol = own_protocol();
    let (leaving, staying) = (connect(protocol), connect(protocol));
    leaving.send(protocol, jobs(3)).unwrap();
    leaving.subscribe(2);
    let held = [take(&leaving), take(&leaving)];
    assert!(leaving.take(MOMENT).is_none());
    staying.subscribe(3);
    assert_eq!(take(&staying).envelope().body, jobs(3)[2].body);

    drop(leaving);
    let mut again = [take(&staying), take(&staying)].map(|job| (job.envelope().body.clone(), job.attempt()));
    again.sort_unstable();
    assert_eq!(again, held.map(|job| (job.envelope().body.clone(), 2)));
}

#[test]
#[ignore = "it needs a server, which tests/run starts"]
fn a_job_waits_for_a_worker_of_its_own_protocol() {
    let (own, other) = (own_protocol(), own_protocol());
    let queue = connect(own);
    queue.subscribe(1);
    queue.send(other, jobs(1)).unwrap();
    assert!(queue.take(MOMENT).is_none());
    let newer = connect(other);
    newer.subscribe(1);
    assert_eq!(take(&newer).attempt(), 1);
}
