//! `turnstop.v1.CheckpointService`, with health and reflection.

use std::sync::Arc;

use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::Service;
use super::refusal::Refusal;
use crate::api::proto;
use crate::api::proto::checkpoint_service_server::{CheckpointService, CheckpointServiceServer};

struct Grpc(Arc<Service>);

pub async fn routes(service: Arc<Service>) -> axum::Router {
    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<CheckpointServiceServer<Grpc>>().await;
    let reflection = || {
        let descriptors = [proto::DESCRIPTORS, tonic_health::pb::FILE_DESCRIPTOR_SET];
        descriptors.into_iter().fold(tonic_reflection::server::Builder::configure(), |builder, set| {
            builder.register_encoded_file_descriptor_set(set)
        })
    };
    let limit = service.limits.request_bytes.get();
    let routes = Routes::new(CheckpointServiceServer::new(Grpc(service)).max_decoding_message_size(limit))
        .add_service(health_service);
    // Tools are split between the two versions of reflection.
    let (Ok(current), Ok(older)) = (reflection().build_v1(), reflection().build_v1alpha()) else {
        unreachable!("the build script wrote the descriptors")
    };
    routes.add_service(current).add_service(older).into_axum_router().reset_fallback()
}

#[tonic::async_trait]
impl CheckpointService for Grpc {
    async fn check(&self, call: Request<proto::CheckRequest>) -> Result<Response<proto::CheckResponse>, Status> {
        let terms = self.0.terms(call.metadata().as_ref());
        let request = call.into_inner().try_into().map_err(Refusal::Field)?;
        Ok(Response::new(self.0.check(request, &terms).await?.into()))
    }
}
