//! The server: gRPC and HTTP on one port, both thin layers over [`Service`].

mod connections;
mod grpc;
mod http;
mod refusal;
mod service;

use std::sync::Arc;

use tokio::net::TcpListener;

pub use self::service::Service;

/// Serves until `shutdown` completes, and then lets the requests under way finish.
pub async fn serve(listener: TcpListener, service: Arc<Service>, shutdown: impl Future<Output = ()>) {
    let routes = http::routes(service.clone()).merge(grpc::routes(service).await);
    connections::accept(listener, routes, shutdown).await;
}
