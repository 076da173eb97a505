//! A connection to RabbitMQ that reconnects by itself, and the queues that it declares.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use lapin::options::{ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties, ErrorKind};
use tokio::sync::Mutex;

use super::DELIVERY_LIMIT;
use crate::retry;
use crate::{process_name, unavailable};

/// A frozen worker loses its jobs after two or three missed heartbeats.
const HEARTBEAT_SECONDS: u16 = 10;
/// Calls need a time limit, because a broker under a memory or disk alarm stalls without an error.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the broker lets a worker hold a job: far longer than any job takes.
const CONSUMER_TIMEOUT_MS: i32 = 2 * 60 * 60 * 1000;
/// A coordinator's replies outlive it by this long, so that they also outlive a lost connection.
const REPLIES_EXPIRE_MS: i32 = 10 * 60 * 1000;

/// An `amqp://` or `amqps://` URL. It prints without its password.
#[derive(Clone)]
pub struct BrokerUrl {
    uri: AMQPUri,
    masked: String,
}

impl FromStr for BrokerUrl {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<BrokerUrl> {
        // The parsers' own messages are not used, because they quote the URL with its password.
        let invalid = || {
            io::Error::new(
                io::ErrorKind::InvalidInput,
                "the broker's URL must read amqp[s]://user:password@host[:port][/vhost], with the password percent-encoded",
            )
        };
        let mut url = url::Url::parse(text).map_err(|_| invalid())?;
        // A password with a bare `/`, `?` or `#` would be taken for the part after the host, and shown.
        if url[url::Position::BeforePath..].contains('@') {
            return Err(invalid());
        }
        // lapin takes a trailing slash for the vhost with an empty name, which no broker has.
        if url.path() == "/" {
            url.set_path("");
        }
        let mut uri: AMQPUri = url.as_str().parse().map_err(|_| invalid())?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        uri.query.connection_timeout.get_or_insert(10_000);
        if url.password().is_some() {
            url.set_password(Some("***")).map_err(|()| invalid())?;
        }
        Ok(BrokerUrl { uri, masked: url.into() })
    }
}

impl fmt::Display for BrokerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.masked.fmt(f)
    }
}

pub(super) fn jobs_queue(protocol: u32) -> ShortString {
    format!("wikiparq.jobs.v{protocol}").into()
}

pub(super) fn dead_queue(protocol: u32) -> ShortString {
    format!("wikiparq.dead.v{protocol}").into()
}

pub(super) fn replies_queue(invocation: &str) -> io::Result<ShortString> {
    ShortString::try_new(format!("wikiparq.replies.{invocation}"))
        .map_err(|_| io::Error::other("the invocation's name is too long"))
}

/// Declares the queues of a protocol version. The arguments are constants, because a broker refuses a queue that is
/// declared again with other arguments.
pub(super) async fn declare_jobs(channel: &Channel, protocol: u32) -> lapin::Result<lapin::Queue> {
    let text = |text: &str| AMQPValue::LongString(text.into());
    declare(channel, dead_queue(protocol), [("x-queue-type", text("quorum"))]).await?;
    let arguments = [
        ("x-queue-type", text("quorum")),
        ("x-delivery-limit", AMQPValue::LongInt(DELIVERY_LIMIT as i32)),
        ("x-dead-letter-exchange", text("")),
        ("x-dead-letter-routing-key", text(dead_queue(protocol).as_str())),
        ("x-dead-letter-strategy", text("at-least-once")),
        ("x-overflow", text("reject-publish")),
        ("x-consumer-timeout", AMQPValue::LongInt(CONSUMER_TIMEOUT_MS)),
    ];
    declare(channel, jobs_queue(protocol), arguments).await
}

pub(super) async fn declare_replies(channel: &Channel, name: ShortString) -> lapin::Result<lapin::Queue> {
    declare(channel, name, [("x-expires", AMQPValue::LongInt(REPLIES_EXPIRE_MS))]).await
}

async fn declare<const N: usize>(
    channel: &Channel,
    name: ShortString,
    arguments: [(&str, AMQPValue); N],
) -> lapin::Result<lapin::Queue> {
    let mut table = FieldTable::default();
    arguments.into_iter().for_each(|(key, value)| _ = table.insert(key.into(), value));
    channel.queue_declare(name, QueueDeclareOptions { durable: true, ..Default::default() }, table).await
}

/// Classifies a client error by whether waiting could help.
pub(super) fn classify(error: lapin::Error) -> io::Error {
    const REFUSALS: [u16; 3] = [403, 406, 530];
    match error.kind() {
        ErrorKind::ProtocolError(refusal) if REFUSALS.contains(&refusal.get_id()) => {
            io::Error::other(error.to_string())
        }
        ErrorKind::IOError(cause) if cause.kind() == io::ErrorKind::InvalidData => io::Error::other(error.to_string()),
        _ => unavailable(error.to_string()),
    }
}

pub(super) struct Link {
    pub(super) url: BrokerUrl,
    pub(super) protocol: u32,
    open: Mutex<Option<Arc<Open>>>,
}

/// A live connection, and its channel for sending with confirms.
pub(super) struct Open {
    pub(super) connection: Connection,
    pub(super) channel: Channel,
}

impl Link {
    pub(super) fn new(url: BrokerUrl, protocol: u32) -> Link {
        Link { url, protocol, open: Mutex::new(None) }
    }

    async fn open(&self) -> lapin::Result<Arc<Open>> {
        let mut slot = self.open.lock().await;
        if let Some(open) =
            slot.as_ref().filter(|open| open.connection.status().connected() && open.channel.status().connected())
        {
            return Ok(open.clone());
        }
        let properties =
            ConnectionProperties::default().with_connection_name(format!("wikiparq {}", process_name()).into());
        let connection = Connection::connect_uri(self.url.uri.clone(), properties).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        declare_jobs(&channel, self.protocol).await?;
        Ok(slot.insert(Arc::new(Open { connection, channel })).clone())
    }

    /// Makes a call, connecting again as often as it takes, until the broker refuses or has been away too long.
    pub(super) async fn call<T, F: Future<Output = io::Result<T>>>(
        &self,
        call: impl Fn(Arc<Open>) -> F,
    ) -> io::Result<T> {
        let attempt = || async {
            let connected = async { call(self.open().await.map_err(classify)?).await };
            let result = tokio::time::timeout(CALL_TIMEOUT, connected).await;
            if result.is_err() {
                self.open.lock().await.take();
            }
            result.unwrap_or_else(|_| Err(unavailable("it does not answer")))
        };
        retry::BROKER.retry_io(|| format!("broker {}", self.url), attempt).await
    }

    pub(super) async fn close(&self) {
        if let Some(open) = self.open.lock().await.take() {
            _ = open.connection.close(200, "done".into()).await;
        }
    }
}
