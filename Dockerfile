# The runtime image's glibc must be at least as new as the build image's.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked && mkdir /empty

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /usr/share/doc/turnstop/
COPY --from=build /src/target/release/turnstop /usr/local/bin/
# A volume that is mounted here takes this owner, so that `turnstop keys add` can write to it.
COPY --from=build --chown=65532:65532 /empty /var/lib/turnstop
ENV HOME=/var/lib/turnstop
USER 65532:65532
EXPOSE 7411
ENTRYPOINT ["turnstop"]
# Off loopback the server refuses to start until keys, OIDC or client certificates are configured.
CMD ["serve", "--listen", "0.0.0.0:7411"]
