//! The server: gRPC and HTTP on one port.
//!
//! ```text
//! connections   TCP, TLS, a connection's age, draining; `slots` bounds their number
//! gate          identity, browsers and memory, for every route but health; `load` and `body` count the bytes
//! grpc, rest    decode a request, and hand it to its session
//! model_routes  the same for providers' protocols, which go on to the proxy
//! session       one request's deadline, share and records
//! service       the settings in force, which `reload` replaces
//! ```

mod audit;
mod body;
mod connections;
mod gate;
mod grpc;
mod json;
mod load;
mod model_routes;
mod refusal;
mod reload;
mod rest;
mod service;
mod session;
mod shares;
mod slots;
mod stream;

use std::sync::Arc;

use tokio::net::TcpListener;

pub use self::service::{Service, SettingsSource, StartError};

/// Serves until `shutdown` completes, and then lets the requests under way finish, within a bound.
pub async fn serve(listener: TcpListener, service: Arc<Service>, shutdown: impl Future<Output = ()>) {
    let gate = axum::middleware::from_fn_with_state(service.clone(), gate::admit);
    let health = grpc::health().await.layer(axum::middleware::from_fn(gate::admit_without_identity));
    let routes = rest::routes()
        .merge(model_routes::routes())
        .merge(grpc::routes(&service))
        .layer(gate)
        .merge(rest::probes())
        .merge(health);
    tokio::select! {
        () = connections::accept(listener, routes, &service, shutdown) => {}
        () = reload::watch(&service) => {}
    }
    service.close().await;
}
