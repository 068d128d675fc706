"""boto3, pointed at the proxy."""

from typing import Any

import boto3  # type: ignore[import-not-found]
from botocore.config import Config  # type: ignore[import-not-found]

from .services import TURNSTOP_URL

GUARDRAIL = {"guardrailIdentifier": "abc123", "guardrailVersion": "1"}


def bedrock_client(turnstop_key: str, connections: int = 1) -> Any:
    """It never retries, so that a failure shows."""
    return boto3.client(
        "bedrock-runtime",
        "us-east-1",
        endpoint_url=f"{TURNSTOP_URL}/bedrock",
        aws_access_key_id=turnstop_key,
        aws_secret_access_key="made-up",
        config=Config(retries={"total_max_attempts": 1}, max_pool_connections=connections, proxies={}),
    )
