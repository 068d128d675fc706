//! Amazon Bedrock's `ApplyGuardrail` and `InvokeGuardrailChecks` on loopback, for the real SDK to talk to.
//!
//! It meters and throttles as AWS documents, and sends the messages that users have reported. Where Bedrock's behaviour
//! is not known, an option chooses. Its "classifiers" are the fixed triggers of [`judge`].

mod checks;
pub mod judge;
mod meter;
pub mod model;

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
    /// The quota of InvokeGuardrailChecks
    #[arg(long, default_value_t = 25.0)]
    pub checks_per_second: f64,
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
    /// The guardrail has a contextual grounding policy
    #[arg(long)]
    pub grounding: bool,
}

impl Options {
    /// The quota of us-east-1, and a latency like that which users report.
    pub fn realistic() -> Self {
        clap::Parser::parse_from(["simulator"])
    }

    /// No waiting of any kind.
    pub fn instant() -> Self {
        Self {
            latency_ms: 0,
            latency_ms_per_unit: 0,
            checks_per_second: 1e6,
            ..Self::realistic().with_quota(1e6, 1e6, 1e6)
        }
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
    /// No objection, no units and no coverage.
    NothingChecked,
    /// A clean assessment comes first, as from an enforced guardrail, and the usage doubles.
    SeveralAssessments,
    Delay(Duration),
}

/// One call, as the simulator saw it.
#[derive(Clone, Debug)]
pub struct Call {
    pub at: Instant,
    /// Its id and version, or the names of the checks.
    pub guardrail: String,
    /// INPUT or OUTPUT, or the role of the first message.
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
    next_faults: VecDeque<Fault>,
    lasting_fault: Option<Fault>,
}

#[derive(Clone)]
pub struct Simulator {
    pub address: SocketAddr,
    pub model: model::Model,
    world: Arc<Mutex<World>>,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Simulator {
    pub async fn start(options: Options) -> Self {
        Self::start_on(0, options).await
    }

    pub async fn start_on(port: u16, options: Options) -> Self {
        Self::listen(port, options, Arc::default()).await
    }

    /// Another one with the same options and a quota of its own, whose calls are recorded together with this one's.
    pub async fn other_region(&self) -> Self {
        let options = self.world.lock().options.clone();
        Self::listen(0, options, self.calls.clone()).await
    }

    async fn listen(port: u16, options: Options, calls: Arc<Mutex<Vec<Call>>>) -> Self {
        let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.expect("a free port");
        let world = World { meter: Meter::new(&options), options, next_faults: VecDeque::new(), lasting_fault: None };
        let simulator = Self {
            address: listener.local_addr().expect("a bound port"),
            model: model::Model::default(),
            world: Arc::new(Mutex::new(world)),
            calls,
        };
        let routes = Router::new()
            .route("/guardrail/{id}/version/{version}/apply", post(apply))
            .route("/guardrail-checks/invoke", post(invoke_checks))
            .route("/totals", get(async |State(simulator): State<Self>| Json(simulator.totals())))
            .merge(simulator.model.routes())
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
        self.calls.lock().clone()
    }

    /// Returns the calls so far, and forgets them.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock())
    }

    pub fn totals(&self) -> Totals {
        Totals::of(&self.calls.lock())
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

impl Call {
    fn new<'a>(guardrail: String, source: &Value, headers: &HeaderMap, texts: impl Iterator<Item = &'a Value>) -> Self {
        let authorization = headers.get("authorization").and_then(|value| value.to_str().ok());
        Self {
            at: Instant::now(),
            guardrail,
            source: source.as_str().unwrap_or_default().to_owned(),
            authorization: authorization.unwrap_or_default().to_owned(),
            texts: texts.filter_map(Value::as_str).map(str::to_owned).collect(),
            units: 0,
            was_throttled: false,
            was_clean: false,
        }
    }
}

async fn apply(
    State(simulator): State<Simulator>,
    Path((id, version)): Path<(String, String)>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let texts = items(&body["content"]).map(|block| &block["text"]["text"]);
    let call = Call::new(format!("{id}:{version}"), &body["source"], &headers, texts);
    simulator.serve(call, |world, call, fault| world.apply(call, &id, body["outputScope"] == "FULL", fault)).await
}

async fn invoke_checks(State(simulator): State<Simulator>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let texts = items(&body["messages"]).flat_map(|message| items(&message["content"])).map(|block| &block["text"]);
    let names: Vec<&str> = body["checks"].as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
    let call = Call::new(names.join(","), &body["messages"][0]["role"], &headers, texts);
    simulator.serve(call, |world, call, fault| world.invoke_checks(call, &body, fault)).await
}

impl Simulator {
    /// What both operations do alike: faults, the record of the call, and latency.
    async fn serve(
        &self,
        mut call: Call,
        evaluate: impl FnOnce(&mut World, &mut Call, Option<Fault>) -> Response,
    ) -> Response {
        let (delay, response) = {
            let mut world = self.world.lock();
            let fault = world.next_faults.pop_front().or(world.lasting_fault);
            let response = world.refusal(&call, fault).unwrap_or_else(|| evaluate(&mut world, &mut call, fault));
            let latency = world.options.latency_ms + world.options.latency_ms_per_unit * call.units as u64;
            let delay = match fault {
                Some(Fault::Delay(delay)) => delay,
                _ if call.units > 0 => Duration::from_millis(latency),
                _ => Duration::ZERO,
            };
            self.calls.lock().push(call);
            (delay, response)
        };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        response
    }
}

impl World {
    fn refusal(&self, call: &Call, fault: Option<Fault>) -> Option<Response> {
        let has_empty_text = call.texts.is_empty() || call.texts.iter().any(|text| text.trim().is_empty());
        Some(match fault {
            _ if call.authorization.is_empty() => error(403, "Authorization header is missing"),
            _ if has_empty_text && !self.options.accept_empty_text => error(400, "The text must not be empty."),
            Some(Fault::Status(status)) => error(status, "A simulated fault."),
            Some(Fault::ErrorInside200) => Json(unknown_operation()).into_response(),
            _ => return None,
        })
    }

    fn apply(&mut self, call: &mut Call, id: &str, is_full: bool, fault: Option<Fault>) -> Response {
        if id == UNKNOWN_ID {
            return error(400, "The guardrail identifier or version provided in the request does not exist.");
        }
        if self.options.grounding && call.source == "OUTPUT" {
            return error(400, "Grounding source, query and content to guard are required");
        }
        if fault == Some(Fault::NothingChecked) {
            let reply = json!({"action": "NONE", "outputs": [], "assessments": [{}], "usage": self.meter.usage(0)});
            return Json(reply).into_response();
        }

        let (characters, units) = self.meter.measure(&call.texts);
        if let Err(refusal) = self.meter.charge(units) {
            call.was_throttled = !matches!(refusal, Refusal::TooLarge { .. });
            let status = if !call.was_throttled && self.options.oversize_is_invalid { 400 } else { 429 };
            return error(status, &refusal.to_string());
        }
        let mut reply = judge::judge(&call.texts, &call.source, &self.options.policies, is_full);
        let metered = if fault == Some(Fault::SeveralAssessments) { units * 2 } else { units };
        reply["usage"] = self.meter.usage(metered);
        let guarded = if fault == Some(Fault::PartialCoverage) { characters / 2 } else { characters };
        reply["guardrailCoverage"] = json!({"textCharacters": {"guarded": guarded, "total": characters}});
        match fault {
            Some(Fault::UnknownAction) => reply["action"] = "DEFERRED".into(),
            Some(Fault::InterventionWithoutAssessments) => {
                reply["action"] = "GUARDRAIL_INTERVENED".into();
                reply["assessments"] = json!([]);
            }
            Some(Fault::SeveralAssessments) => reply["assessments"] = json!([{}, reply["assessments"][0]]),
            _ => {}
        }
        call.units = units;
        call.was_clean = reply["action"] == "NONE" && guarded == characters;
        Json(reply).into_response()
    }

    fn invoke_checks(&mut self, call: &mut Call, body: &Value, fault: Option<Fault>) -> Response {
        let (characters, units) = self.meter.measure(&call.texts);
        if let Some(message) = checks::fault_in(body, characters) {
            return error(400, &message);
        }
        if !self.meter.charge_check() {
            call.was_throttled = true;
            return error(429, "Too many concurrent requests, please wait before trying again.");
        }
        call.units = if fault == Some(Fault::NothingChecked) { 0 } else { units };
        let scored = checks::score(body, call.units);
        call.was_clean = scored.is_clean && call.units > 0;
        Json(scored.reply).into_response()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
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
