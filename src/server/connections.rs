//! Accepts connections, retires each at an age, and drains them on the way down.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::service::{Service as _, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

use super::Service;
use super::service::State;
use crate::auth::tls;

const MOST_CONNECTIONS: u32 = 10_000;
const HANDSHAKE: Duration = Duration::from_secs(10);
/// A peer that has vanished is found within two of these.
const PING: Duration = Duration::from_secs(30);
/// A connection that was accepted a moment before the shutdown gets this long to send its request.
const FIRST_REQUEST: Duration = Duration::from_millis(250);

/// The name in the connection's verified client certificate.
#[derive(Clone)]
pub struct ClientName(pub Arc<str>);

pub async fn accept(listener: TcpListener, routes: Router, service: &Service, shutdown: impl Future<Output = ()>) {
    let (slots, (closing, closed)) = (Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)), watch::channel(()));
    // Builds the routes once, and not for each request.
    let routes = routes.with_state(());
    let accepting = async {
        while let Ok(slot) = slots.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let served = serve(stream, service.state(), routes.clone(), closed.clone());
                    tokio::spawn(async move { (served.await, slot) });
                }
                // Most likely there are no file descriptors left, for now.
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = shutdown => {}
    }
    drop((listener, closing));
    if timeout(service.state().settings.server.drain, slots.acquire_many(MOST_CONNECTIONS)).await.is_err() {
        tracing::warn!("some requests did not finish within `server.drain_seconds`");
    }
}

async fn serve(stream: TcpStream, state: Arc<State>, routes: Router, mut closed: watch::Receiver<()>) {
    let _ = stream.set_nodelay(true);
    // The spread keeps connections that began together from all ending together.
    let (age, acceptor) =
        (state.settings.server.connection_age.mul_f64(0.9 + 0.1 * fastrand::f64()), state.tls.clone());
    drop(state);
    let retirement = async move {
        let young = sleep(FIRST_REQUEST);
        let _ = timeout(age, closed.changed()).await;
        young.await;
    };
    match acceptor {
        None => serve_http(stream, None, routes, retirement).await,
        Some(acceptor) => {
            if let Ok(Ok(stream)) = timeout(HANDSHAKE, acceptor.accept(stream)).await {
                let name = tls::client_name(stream.get_ref().1).map(|name| ClientName(name.into()));
                serve_http(stream, name, routes, retirement).await;
            }
        }
    }
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    name: Option<ClientName>,
    routes: Router,
    retirement: impl Future<Output = ()>,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: http::Request<hyper::body::Incoming>| {
        name.clone().map(|name| request.extensions_mut().insert(name));
        routes.call(request)
    });
    let mut builder = Builder::new(TokioExecutor::new());
    // The timer would also close an idle connection, under a gateway that is just reusing it.
    builder.http1().header_read_timeout(None);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING)
        .keep_alive_timeout(PING)
        .max_concurrent_streams(1000);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = connection.as_mut() => return,
        () = retirement => connection.as_mut().graceful_shutdown(),
    }
    // Long enough for any answer to finish streaming, and an end for a request that never completes.
    let _ = timeout(Duration::from_secs(3600), connection).await;
}
