//! A queue on RabbitMQ.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use lapin::options::{BasicAckOptions, BasicConsumeOptions, BasicPublishOptions, BasicRejectOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Acker, BasicProperties, Channel, Confirmation};
use tokio_util::sync::CancellationToken;

use super::inbox::Inbox;
use super::rabbit_connection::{
    BrokerUrl, Link, Open, classify, dead_queue, declare_jobs, declare_replies, jobs_queue, replies_queue,
};
use super::{Delivery, Depth, Envelope, Queue};
use crate::{runtime, unavailable};

const PERSISTENT: u8 = 2;

/// A durable quorum queue that any number of coordinators and workers share.
pub struct Rabbit {
    link: Arc<Link>,
    jobs: Arc<Inbox<lapin::message::Delivery>>,
    replies: Arc<Inbox<lapin::message::Delivery>>,
    replies_queue: OnceLock<ShortString>,
    /// Cancelled when the queue is dropped.
    alive: CancellationToken,
    subscribed: CancellationToken,
}

/// What a consumer reads.
#[derive(Clone)]
enum Feed {
    Jobs { capacity: u16 },
    Replies(ShortString),
}

impl Rabbit {
    /// Waits for a broker that is down, but fails at once if the broker refuses the connection.
    pub fn connect(url: &BrokerUrl, protocol: u32) -> io::Result<Rabbit> {
        let link = Arc::new(Link::new(url.clone(), protocol));
        runtime().block_on(link.call(|_| async { Ok(()) }))?;
        let alive = CancellationToken::new();
        let (jobs, replies, replies_queue) = Default::default();
        Ok(Rabbit { link, jobs, replies, replies_queue, subscribed: alive.child_token(), alive })
    }

    /// Fills an inbox until told to stop. An error and the end of the stream both mean: connect again.
    fn consume(&self, feed: Feed, inbox: Arc<Inbox<lapin::message::Delivery>>, stop: CancellationToken) {
        let link = self.link.clone();
        runtime().spawn(async move {
            while let Some(begun) =
                stop.run_until_cancelled(link.call(|open| begin(open, link.protocol, feed.clone()))).await
            {
                match begun {
                    Ok((channel, mut consumer)) => {
                        while let Some(Some(Ok(delivery))) = stop.run_until_cancelled(consumer.next()).await {
                            inbox.push(delivery);
                        }
                        if stop.is_cancelled() {
                            // The channel stays open, so that the jobs in hand can still be acknowledged.
                            _ = channel.basic_cancel(consumer.tag(), Default::default()).await;
                            return std::future::pending().await;
                        }
                    }
                    Err(error) => tracing::warn!("{error}"),
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        });
    }
}

async fn begin(open: Arc<Open>, protocol: u32, feed: Feed) -> io::Result<(Channel, lapin::Consumer)> {
    let begun = async {
        let channel = open.connection.create_channel().await?;
        let (queue, no_ack) = match feed {
            Feed::Jobs { capacity } => {
                channel.basic_qos(capacity, Default::default()).await?;
                (declare_jobs(&channel, protocol).await?, false)
            }
            Feed::Replies(name) => (declare_replies(&channel, name).await?, true),
        };
        let options = BasicConsumeOptions { no_ack, ..Default::default() };
        let consumer = channel.basic_consume(queue.name().clone(), "".into(), options, FieldTable::default()).await?;
        Ok((channel, consumer))
    };
    begun.await.map_err(classify)
}

/// Sends, and waits until the broker has stored every message.
async fn send(channel: &Channel, queue: &ShortString, messages: &[Envelope], mandatory: bool) -> io::Result<()> {
    let mut confirms = Vec::new();
    for message in messages {
        let mut headers = FieldTable::default();
        for (name, value) in &message.trace {
            headers.insert(name.as_str().into(), AMQPValue::LongString(value.as_str().into()));
        }
        let properties = BasicProperties::default().with_delivery_mode(PERSISTENT).with_headers(headers);
        let options = BasicPublishOptions { mandatory, ..Default::default() };
        confirms.push(
            channel
                .basic_publish("".into(), queue.clone(), options, &message.body, properties)
                .await
                .map_err(classify)?,
        );
    }
    for confirm in confirms {
        // A message that was returned as unroutable is acknowledged too.
        if !matches!(confirm.await.map_err(classify)?, Confirmation::Ack(None)) {
            return Err(unavailable("it did not store a message"));
        }
    }
    Ok(())
}

impl Queue for Rabbit {
    fn send(&self, protocol: u32, jobs: Vec<Envelope>) -> io::Result<()> {
        let queue = &jobs_queue(protocol);
        jobs.chunks(500).try_for_each(|batch| {
            runtime().block_on(self.link.call(|open| async move {
                let sent = send(&open.channel, queue, batch, true).await;
                if sent.is_err() {
                    // Someone may have deleted the queue, or it may be another version's and not declared yet.
                    declare_jobs(&open.channel, protocol).await.map_err(classify)?;
                }
                sent
            }))
        })
    }

    fn subscribe(&self, capacity: u16) {
        self.consume(Feed::Jobs { capacity }, self.jobs.clone(), self.subscribed.clone());
    }

    fn unsubscribe(&self) {
        self.subscribed.cancel();
        self.jobs.close();
    }

    fn take(&self, wait: Duration) -> Option<Box<dyn Delivery>> {
        // Skip jobs whose connection is gone: the broker has put them back for another worker.
        std::iter::from_fn(|| self.jobs.pop(wait)).find(|delivery| delivery.acker.usable()).map(RabbitDelivery::boxed)
    }

    fn dead_letters(&self) -> io::Result<Vec<Box<dyn Delivery>>> {
        runtime().block_on(self.link.call(|open| async move {
            let mut letters = Vec::new();
            while let Some(letter) =
                open.channel.basic_get(dead_queue(self.link.protocol), Default::default()).await.map_err(classify)?
            {
                letters.push(RabbitDelivery::boxed(letter.delivery));
            }
            Ok(letters)
        }))
    }

    fn listen(&self, invocation: &str) -> io::Result<()> {
        let name = replies_queue(invocation)?;
        let name = self.replies_queue.get_or_init(|| name);
        runtime().block_on(
            self.link.call(|open| async move { declare_replies(&open.channel, name.clone()).await.map_err(classify) }),
        )?;
        self.consume(Feed::Replies(name.clone()), self.replies.clone(), self.alive.clone());
        Ok(())
    }

    fn reply(&self, invocation: &str, body: Vec<u8>) -> io::Result<()> {
        let queue = &replies_queue(invocation)?;
        let message = &[Envelope { body, ..Envelope::default() }];
        runtime().block_on(self.link.call(|open| async move { send(&open.channel, queue, message, false).await }))
    }

    fn replies(&self, wait: Duration) -> Vec<Vec<u8>> {
        self.replies.drain(wait).into_iter().map(|delivery| delivery.data).collect()
    }

    fn depth(&self) -> io::Result<Depth> {
        let declare =
            |open: Arc<Open>| async move { declare_jobs(&open.channel, self.link.protocol).await.map_err(classify) };
        let queue = runtime().block_on(self.link.call(declare))?;
        Ok(Depth { ready: queue.message_count(), workers: queue.consumer_count() })
    }
}

/// Closes the connection cleanly, so that the last acknowledgements arrive.
impl Drop for Rabbit {
    fn drop(&mut self) {
        self.alive.cancel();
        let close = async {
            if let Some(name) = self.replies_queue.get() {
                let delete = |open: Arc<Open>| async move {
                    open.channel.queue_delete(name.clone(), Default::default()).await.map_err(classify)
                };
                _ = self.link.call(delete).await;
            }
            self.link.close().await;
        };
        runtime().block_on(async { _ = tokio::time::timeout(Duration::from_secs(2), close).await });
    }
}

struct RabbitDelivery {
    envelope: Envelope,
    attempt: u32,
    acker: Acker,
}

impl RabbitDelivery {
    fn boxed(delivery: lapin::message::Delivery) -> Box<dyn Delivery> {
        let mut envelope = Envelope { body: delivery.data, ..Envelope::default() };
        let mut attempt = 1;
        for (name, value) in delivery.properties.headers().iter().flatten() {
            match (name.as_str(), value) {
                ("x-delivery-count", AMQPValue::LongLongInt(count)) => attempt = (*count as u32).saturating_add(1),
                ("traceparent" | "tracestate", AMQPValue::LongString(text)) => {
                    _ = envelope.trace.insert(name.to_string(), text.to_string())
                }
                _ => {}
            }
        }
        Box::new(RabbitDelivery { envelope, attempt, acker: delivery.acker })
    }
}

/// If settling fails the channel is gone, and the broker has put the job back already.
impl Delivery for RabbitDelivery {
    fn envelope(&self) -> &Envelope {
        &self.envelope
    }

    fn attempt(&self) -> u32 {
        self.attempt
    }

    fn acknowledge(self: Box<Self>) {
        _ = runtime().block_on(self.acker.ack(BasicAckOptions::default()));
    }

    /// This rejects the job, because from RabbitMQ 4.3 on a nack is not counted as a delivery. A bad job that was
    /// nacked would never become a dead letter.
    fn retry(self: Box<Self>) {
        _ = runtime().block_on(self.acker.reject(BasicRejectOptions { requeue: true }));
    }
}
