# Two replicas that share one cache and one budget, on ports 7411 and 7412. In this folder:
#
#   printf 'VALKEY_PASSWORD=%s\nTURNSTOP_STORE_KEY=%s\n' $(openssl rand -hex 32) $(openssl rand -hex 32) >.env
#   docker compose run --rm turnstop-1 keys add NAME
#   docker compose up --detach
name: turnstop

x-turnstop: &turnstop
  build: ../..
  environment:
    TURNSTOP_STORE_URL: redis://:${VALKEY_PASSWORD:?}@valkey:6379
    TURNSTOP_STORE_KEY: ${TURNSTOP_STORE_KEY:?}
    TURNSTOP_STORE_REPLICAS: "2"
    # Passed on if they are set. Without a guardrail, only the local checks run.
    TURNSTOP_GUARDRAILS_DEFAULT_ID:
    TURNSTOP_GUARDRAILS_DEFAULT_VERSION:
    AWS_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
  volumes:
    - ./turnstop.toml:/etc/turnstop/turnstop.toml:ro
    - keys:/var/lib/turnstop
  depends_on:
    valkey:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s # above server.drain_seconds
  restart: unless-stopped

services:
  # Published on loopback only, since turnstop.toml has no [tls].
  turnstop-1:
    <<: *turnstop
    ports: ["127.0.0.1:7411:7411"]

  turnstop-2:
    <<: *turnstop
    ports: ["127.0.0.1:7412:7411"]

  valkey:
    image: valkey/valkey:9
    # Retired secrets never expire, so this policy never evicts them.
    command: >-
      valkey-server --requirepass ${VALKEY_PASSWORD:?} --appendonly yes
      --maxmemory 1gb --maxmemory-policy volatile-lru
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD:?}
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 5s
    volumes:
      - valkey:/data
    restart: unless-stopped

volumes:
  keys:
  valkey:
