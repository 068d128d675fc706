//! Amazon Bedrock's `ApplyGuardrail` on loopback, for the real SDK to talk to.
//!
//! It meters and throttles as AWS documents, and sends the messages that users have reported. Where Bedrock's behaviour
//! is not known, an option chooses. Its "classifiers" are the fixed triggers of [`judge`].

pub mod judge;
mod meter;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::meter::{Characters, Policy, Rounding};
use self::meter::{Meter, Refusal};

/// The one guardrail id that does not exist.
pub const UNKNOWN_ID: &str = "unknown";

#[derive(Clone, Debug, clap::Parser)]
pub struct Options {
    /// For each policy
    #[arg(long, default_value_t = 200.0)]
    pub units_per_second: f64,
    #[arg(long, default_value_t = 1000.0)]
    pub burst: f64,
    #[arg(long, default_value_t = 100.0)]
    pub requests_per_second: f64,
    /// The most units in one request
    #[arg(long, default_value_t = 1000)]
    pub size_cap: usize,
    /// The policies that the guardrail has
    #[arg(long, value_delimiter = ',', default_value = "content,topic,word,sensitive")]
    pub policies: Vec<Policy>,
    /// A policy's own rate and burst, if it has a lower quota
    #[arg(long)]
    pub topic_units_per_second: Option<f64>,
    #[arg(long, default_value_t = 230)]
    pub latency_ms: u64,
    #[arg(long, default_value_t = 7)]
    pub latency_ms_per_unit: u64,
    #[arg(long, value_enum, default_value = "up")]
    pub rounding: Rounding,
    #[arg(long, value_enum, default_value = "code-points")]
    pub characters: Characters,
    /// Refuse oversize input with a 400 rather than a 429
    #[arg(long)]
    pub oversize_is_invalid: bool,
    /// A throttled call drains the buckets all the same
    #[arg(long)]
    pub charge_throttled: bool,
    #[arg(long)]
    pub accept_empty_text: bool,
}

impl Options {
    /// The quota of us-east-1, and a latency like that which users report.
    pub fn realistic() -> Self {
        clap::Parser::parse_from(["simulator"])
    }

    /// No waiting of any kind.
    pub fn instant() -> Self {
        Self { latency_ms: 0, latency_ms_per_unit: 0, ..Self::realistic().with_quota(1e6, 1e6, 1e6) }
    }

    pub fn with_quota(self, units_per_second: f64, burst: f64, requests_per_second: f64) -> Self {
        Self { units_per_second, burst, requests_per_second, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// An error with this status: 403, 404, 429, 500 or 503.
    Status(u16),
    ErrorInside200,
    UnknownAction,
    InterventionWithoutAssessments,
    PartialCoverage,
    /// A clean assessment comes first, as from an enforced guardrail, and the usage doubles.
    SeveralAssessments,
    Delay(Duration),
}

/// One call, as the simulator saw it.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    pub guardrail: String,
    pub source: String,
    pub authorization: String,
    pub texts: Vec<String>,
    /// Zero unless it was evaluated.
    pub units: usize,
    pub was_throttled: bool,
    pub was_clean: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Totals {
    pub calls: usize,
    pub throttled: usize,
    pub units: usize,
    pub characters: usize,
}

struct World {
    options: Options,
    meter: Meter,
    calls: Vec<Call>,
    next_faults: VecDeque<Fault>,
    lasting_fault: Option<Fault>,
}

#[derive(Clone)]
pub struct Simulator {
    pub address: SocketAddr,
    world: Arc<Mutex<World>>,
}

impl Simulator {
    pub async fn start(options: Options) -> Self {
        Self::start_on(0, options).await
    }

    pub async fn start_on(port: u16, options: Options) -> Self {
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.expect("a free port");
        let world = World {
            meter: Meter::new(&options),
            options,
            calls: Vec::new(),
            next_faults: VecDeque::new(),
            lasting_fault: None,
        };
        let simulator =
            Self { address: listener.local_addr().expect("a bound port"), world: Arc::new(Mutex::new(world)) };
        let routes = Router::new()
            .route("/guardrail/{id}/version/{version}/apply", post(apply))
            .route("/totals", get(async |State(simulator): State<Self>| Json(simulator.totals())))
            .fallback(async || Json(unknown_operation()))
            .layer(DefaultBodyLimit::disable())
            .with_state(simulator.clone());
        tokio::spawn(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).into_future());
        simulator
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.world.lock().calls.clone()
    }

    /// Returns the calls so far, and forgets them.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.world.lock().calls)
    }

    pub fn totals(&self) -> Totals {
        Totals::of(&self.world.lock().calls)
    }

    /// Every text that it has been sent, one after the other.
    pub fn received(&self) -> String {
        self.calls().iter().flat_map(|call| &call.texts).fold(String::new(), |all, text| all + text + "\n")
    }

    pub fn fail_next(&self, faults: impl IntoIterator<Item = Fault>) {
        self.world.lock().next_faults.extend(faults);
    }

    pub fn fail_always(&self, fault: Option<Fault>) {
        self.world.lock().lasting_fault = fault;
    }

    /// Lets another client of the account take this part of the quota.
    pub fn share_quota(&self, part: f64) {
        self.world.lock().meter.set_rival(part);
    }
}

impl Totals {
    pub fn of(calls: &[Call]) -> Self {
        let evaluated = calls.iter().filter(|call| call.units > 0);
        Self {
            calls: calls.len(),
            throttled: calls.iter().filter(|call| call.was_throttled).count(),
            units: calls.iter().map(|call| call.units).sum(),
            characters: evaluated.flat_map(|call| &call.texts).map(|text| text.chars().count()).sum(),
        }
    }
}

async fn apply(
    State(simulator): State<Simulator>,
    Path((id, version)): Path<(String, String)>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let texts = body["content"].as_array().into_iter().flatten().filter_map(|block| block["text"]["text"].as_str());
    let mut call = Call {
        at: Instant::now(),
        guardrail: format!("{id}:{version}"),
        source: body["source"].as_str().unwrap_or_default().to_owned(),
        authorization: headers
            .get("authorization")
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .to_owned(),
        texts: texts.map(str::to_owned).collect(),
        units: 0,
        was_throttled: false,
        was_clean: false,
    };
    let (delay, response) = {
        let mut world = simulator.world.lock();
        let fault = world.next_faults.pop_front().or(world.lasting_fault);
        let response = world.answer(&mut call, &id, body["outputScope"] == "FULL", fault);
        let latency = if call.units > 0 {
            world.options.latency_ms + world.options.latency_ms_per_unit * call.units as u64
        } else {
            0
        };
        world.calls.push(call);
        (if let Some(Fault::Delay(delay)) = fault { delay } else { Duration::from_millis(latency) }, response)
    };
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    response
}

impl World {
    fn answer(&mut self, call: &mut Call, id: &str, is_full: bool, fault: Option<Fault>) -> Response {
        let has_empty_text = call.texts.is_empty() || call.texts.iter().any(|text| text.trim().is_empty());
        match fault {
            _ if call.authorization.is_empty() => return error(403, "Authorization header is missing"),
            _ if id == UNKNOWN_ID => {
                return error(400, "The guardrail identifier or version provided in the request does not exist.");
            }
            _ if has_empty_text && !self.options.accept_empty_text => return error(400, "The text must not be empty."),
            Some(Fault::Status(status)) => return error(status, "A simulated fault."),
            Some(Fault::ErrorInside200) => return Json(unknown_operation()).into_response(),
            _ => {}
        }
        let (characters, units) = self.meter.measure(&call.texts);
        if let Err(refusal) = self.meter.charge(units) {
            call.was_throttled = !matches!(refusal, Refusal::TooLarge { .. });
            return error(
                if !call.was_throttled && self.options.oversize_is_invalid { 400 } else { 429 },
                &refusal.to_string(),
            );
        }
        let mut reply = judge::judge(&call.texts, &call.source, &self.options.policies, is_full);
        let metered = if fault == Some(Fault::SeveralAssessments) { units * 2 } else { units };
        reply["usage"] = self.meter.usage(metered);
        reply["guardrailCoverage"] = json!({"textCharacters": {"guarded": characters, "total": characters}});
        match fault {
            Some(Fault::UnknownAction) => reply["action"] = "DEFERRED".into(),
            Some(Fault::PartialCoverage) => {
                reply["guardrailCoverage"]["textCharacters"]["guarded"] = (characters / 2).into()
            }
            Some(Fault::InterventionWithoutAssessments) => {
                (reply["action"], reply["assessments"]) = ("GUARDRAIL_INTERVENED".into(), json!([]))
            }
            Some(Fault::SeveralAssessments) => reply["assessments"] = json!([{}, reply["assessments"][0]]),
            _ => {}
        }
        (call.units, call.was_clean) = (units, reply["action"] == "NONE" && fault != Some(Fault::PartialCoverage));
        Json(reply).into_response()
    }
}

fn error(status: u16, message: &str) -> Response {
    let kind = match status {
        400 => "ValidationException",
        403 => "AccessDeniedException",
        404 => "ResourceNotFoundException",
        429 => "ThrottlingException",
        503 => "ServiceUnavailableException",
        _ => "InternalServerException",
    };
    (StatusCode::from_u16(status).expect("a status"), [("x-amzn-errortype", kind)], Json(json!({ "message": message })))
        .into_response()
}

/// What AWS answers, with a 200, to a path that it does not know.
fn unknown_operation() -> Value {
    json!({"Output": {"__type": "com.amazon.coral.service#UnknownOperationException"}})
}
